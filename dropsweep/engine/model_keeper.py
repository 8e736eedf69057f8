"""The weights of one condition: keeping those that may yet be wanted, and saving the final ones."""

from dataclasses import replace

from dropsweep.config.schema import Config
from dropsweep.core.trial import Record, Role
from dropsweep.engine.setup import Setup
from dropsweep.planner.agenda import records_with_wanted_weights
from dropsweep.planner.history import History
from dropsweep.storage import layout
from dropsweep.storage.folder import Folder
from dropsweep.storage.saved_model import SavedModel
from dropsweep.storage.trial_folder import TrialFolder
from dropsweep.system.terminal import show

SPARE_WEIGHTS = 4  # files that may gather before it is worked out which can go


class ModelKeeper:
    def __init__(
        self, folder: Folder, setup: Setup, history: History, condition_number: int | None
    ) -> None:
        self._folder = folder
        self._setup = setup
        self._history = history
        self._winner = SavedModel(folder, layout.WINNER, condition_number)
        self._recommended = SavedModel(folder, layout.RECOMMENDED, condition_number)
        self._n_kept = 0  # at the last clearing

    def note_files(self, trial_number: int) -> None:
        """Tell the history what a trial has on disk."""
        # A training function may leave a file of the same name, which is not ours to remove.
        if not self._setup.trainer.owns_loop:
            return
        trial = self._folder.trial(trial_number)
        if trial.weights_file.exists() and trial.finished.weights_file.exists():
            self._history.with_weights.add(trial_number)

    def recover_saved_weights(self) -> None:
        """Weights that are still in winner/ and recommended/ need not be trained again."""
        for record in records_with_wanted_weights(self._history.decision):
            if record.number in self._history.with_weights:
                continue
            trial = self._folder.trial(record.number)
            if self._winner.holds(self._setup.config_of(record.trial)):
                self._winner.give_back(trial)
            if record.is_finished and self._recommended.holds(self._finished_config(record)):
                self._recommended.give_back(trial.finished)
            self.note_files(record.number)

    def discard_spare_weights(self) -> None:
        if len(self._history.with_weights) >= self._n_kept + SPARE_WEIGHTS:
            self._discard_unwanted_weights()

    def save_models(self, recommended: Role | None) -> None:
        decision = self._history.decision
        assert decision.answer is not None
        # The winner may have been saved before it was confirmed, and saved weights are left alone.
        if not self._winner.holds(self._setup.config_of(decision.answer.first.trial)):
            record = decision.model_record(decision.answer_role)
            trial = self._folder.trial(record.number)
            self._save(self._winner, self._setup.config_of(record.trial), trial)
        if recommended:
            record = decision.model_record(recommended)
            trial = self._folder.trial(record.number)
            self._save(self._recommended, self._finished_config(record), trial.finished)
        self._discard_unwanted_weights()

    def _finished_config(self, record: Record) -> Config:
        """Of the single run that gives the trial's finished model. A function has none."""
        config = self._setup.config_of(record.trial)
        return replace(config, checkpoint="best") if self._setup.trainer.owns_loop else config

    def _save(self, model: SavedModel, config: Config, trial: TrialFolder) -> None:
        trainer = self._setup.trainer
        model.save(config, trial, trainer.inputs())
        if trainer.owns_loop and not model.weights_file.exists():
            show(f"{model.path} has no weights: training them again failed. See {trial.path}.")

    def _discard_unwanted_weights(self) -> None:
        history = self._history
        decision = history.decision
        wanted = records_with_wanted_weights(decision)
        # If the floor rises, the next winner is on the front.
        wanted += [summary.first for summary in decision.front if decision.clears_floor(summary)]
        # A point that still lacks a seed may turn out to be the best.
        for point in history.open_points:
            wanted += history.records_at(point)

        for number in history.with_weights - {record.number for record in wanted}:
            self._folder.trial(number).discard_weights()
            history.with_weights.remove(number)
        self._n_kept = len(history.with_weights)
