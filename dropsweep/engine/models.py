"""The weights of one condition: keeping those that may yet be wanted, and saving the final ones."""

from collections.abc import Iterator
from typing import Any

from dropsweep.core.columns import key_of_column
from dropsweep.core.trial import Record, Role, State, Trial
from dropsweep.core.winner import Decision
from dropsweep.engine.run import Condition, Run
from dropsweep.storage import layout
from dropsweep.storage.exports import SavedModel
from dropsweep.system.terminal import show

SPARE_WEIGHTS = 4  # files that may gather before it is worked out which can go


def _answer_role(decision: Decision) -> Role:
    return Role.REFERENCE if decision.winner is None else Role.WINNER


class Models:
    def __init__(self, run: Run, condition: Condition) -> None:
        self.run, self.folder, self.condition = run, run.folder, condition
        index = run.conditions.index(condition) + 1 if len(run.conditions) > 1 else None
        self.winner, self.recommended = (
            SavedModel(run.folder, name, index) for name in (layout.WINNER, layout.RECOMMENDED)
        )
        self.records: dict[int, Record] = {}
        self.with_weights: set[int] = set()
        self.n_kept = 0  # at the last clearing

    def add(self, record: Record) -> None:
        self.records[record.number] = record
        if self.condition.trainer.owns_loop and self.folder.weights(record.number).exists():
            self.with_weights.add(record.number)

    def _wanted(self, decision: Decision) -> dict[int, Role]:
        """The trials whose weights winner/ or recommended/ may get."""
        answer = (
            {}
            if decision.answer is None
            else {int(decision.answer["trial"]): _answer_role(decision)}
        )
        return {decision.model_trial(role): role for role in decision.roles} | answer

    def discard_weights(
        self, decision: Decision, unfinished: list[Record], replayed: int | None
    ) -> None:
        if replayed is not None:
            self.add(self.records[replayed])
        if len(self.with_weights) >= self.n_kept + SPARE_WEIGHTS:
            self._clear(decision, unfinished)

    def _clear(self, decision: Decision, unfinished: list[Record]) -> None:
        front = decision.points.loc[
            decision.points["pareto"] & decision.points["eligible"], "trial"
        ]
        keep = {*self._wanted(decision), *front, *(record.number for record in unfinished)}
        for number in self.with_weights - keep:
            self.folder.discard_weights(number)
        self.with_weights &= keep
        self.n_kept = len(self.with_weights)

    def _trial(self, number: int, role: Role) -> Trial:
        record = self.records[number]
        point = self.run.spec.point_in_role(role, record.row)
        return Trial(record.phase, point, record.row["seed"], role, replay_of=number)

    def replays(self, decision: Decision) -> Iterator[Trial]:
        """Train again what is wanted and gone, as when a rising floor has unseated a later leader."""
        for number, role in (
            self._wanted(decision).items() if self.condition.trainer.owns_loop else ()
        ):
            if number not in self.with_weights and self.records[number].state == State.COMPLETE:
                trial = self._trial(number, role)
                if not self.winner.holds(self.run.config(self.condition, trial)):
                    yield trial

    def save(self, decision: Decision, recommended: Role | None) -> None:
        assert decision.answer is not None
        self._save(self.winner, int(decision.answer["trial"]), _answer_role(decision))
        if recommended:
            self._save(self.recommended, decision.model_trial(recommended), recommended)
        self._clear(decision, [])

    def _save(self, model: SavedModel, number: int, role: Role) -> None:
        config, trainer = (
            self.run.config(self.condition, self._trial(number, role)),
            self.condition.trainer,
        )
        is_elsewhere = not self.folder.weights(number).exists() and self.winner.holds(config)
        model.save(
            config,
            self.winner.home if is_elsewhere else self.folder.trial(number),
            trainer.inputs(),
        )
        if trainer.owns_loop and not model.weights.exists():
            show(
                f"{model.home} has no weights: training them again failed. See {self.folder.trial(number)}."
            )

    def optimum(self, decision: Decision) -> dict[str, Any]:
        """This condition's entry in optimization_results.yaml."""
        assert decision.answer is not None
        space, row = self.run.spec.space, self.records[decision.answer["trial"]].row
        usual = {
            key_of_column(name): float(row[name])
            for name in ("dropout1", "dropout2")
            if name in decision.sites
        }
        best = {"condition": self.condition.values} if self.condition.values else {}
        best |= {"best_params": usual | space.point_of(row)}
        optimum: dict[str, Any] = best | {
            "best_value": decision.objective.values(decision.answer.to_dict())[0]
        }
        if len(decision.objective.columns) > 1:
            front = decision.points[decision.points["pareto"]].sort_values("gap").to_dict("records")
            optimum["solutions"] = [
                {"params": space.point_of(each), "values": decision.objective.values(each)}
                for each in front
            ]
        return optimum
