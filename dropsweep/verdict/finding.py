"""Everything that is known about one condition of a sweep, before it is worded or drawn."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dropsweep.core.decision import Decision
from dropsweep.core.measures import Measure
from dropsweep.core.rivals import Rivals
from dropsweep.core.setting import Condition, Setting, own_name
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Phase, Role
from dropsweep.storage.manifest import NO_DROPOUT, DataFacts, Manifest
from dropsweep.verdict.averages import mean_over
from dropsweep.verdict.confirmation import Comparison, Confirmation
from dropsweep.verdict.judgement import Judgement, judgement_of
from dropsweep.verdict.keys import varied_keys
from dropsweep.verdict.leeway import Leeway, leeways
from dropsweep.verdict.recommendation import Doubt, Jury, Recommendation
from dropsweep.verdict.scale import Scale
from dropsweep.verdict.surface import Surface


@dataclass(frozen=True)
class Finding:
    confirmation: Confirmation
    manifest: Manifest | None  # None if only the tables were copied
    delivered_role: Role | None = None  # whose model an earlier release has put in recommended/

    @property
    def decision(self) -> Decision:
        return self.confirmation.decision

    @property
    def comparisons(self) -> list[Comparison]:
        return self.confirmation.comparisons

    @cached_property
    def jury(self) -> Jury:
        return Jury(self.confirmation)

    @property
    def recommendation(self) -> Recommendation:
        recommendation = self.jury.recommendation
        is_of_earlier_format = recommendation.doubt == Doubt.NOT_FINISHED
        if is_of_earlier_format and self.delivered_role in self.decision.roles:
            return replace(recommendation, role=self.delivered_role)
        return recommendation

    @property
    def model_role(self) -> Role | None:
        """The role whose model to use: the recommended one or, if undecided, the best guess."""
        return self.recommendation.role

    @property
    def model_is_finished(self) -> bool:
        if self.model_role is None:
            return False
        return self.decision.model_record(self.model_role).is_finished

    @property
    def judgements(self) -> list[Judgement]:
        """Against the reference. There are none to show if the runs saw different examples."""
        if self.recommendation.doubt == Doubt.RAGGED:
            return []
        return self.jury.judgements

    @property
    def of_dropout(self) -> Judgement | None:
        """Of the best model with dropout: the one to use, if that has any."""
        if self.recommendation.doubt in (Doubt.NOT_FINISHED, Doubt.NOT_STORED, Doubt.RAGGED):
            return None
        candidates = self.jury.candidates
        usable = [each for each in candidates if each.is_usable]
        best = next(iter(usable or candidates), None)
        return judgement_of(self.model_role, candidates) or best

    @property
    def over_current(self) -> Judgement | None:
        """Of the model to use, against the config's own setting. None if that is the model."""
        if self.of_dropout is None:
            return None
        return self.jury.over_current(self.model_role)

    @property
    def keeps_current(self) -> bool:
        """Whether the model to use has the config's own setting."""
        current = self.decision.current
        if current is None or self.model_role is None:
            return False
        return self.decision.roles[self.model_role].setting == current.setting

    @property
    def beats_guessing(self) -> bool | None:
        return self.jury.beats_guessing(self.model_role)

    @property
    def model_values(self) -> dict[str, Any]:
        """What tells the setting to use from the sweep's others."""
        if self.model_role is None:
            return {}
        return self.varied_values(self.decision.roles[self.model_role].setting)

    @property
    def model_overrides(self) -> dict[str, Any]:
        """The overrides that give the model to use."""
        overrides = {own_name(key): value for key, value in self.model_values.items()}
        if self.model_is_finished or self.model_role == Role.EARLY_STOP:
            overrides["checkpoint"] = "best"
        return overrides

    @property
    def model_command(self) -> str | None:
        """The command that trains the model to use, if the table has it."""
        if self.model_role is None:
            return None
        record = self.decision.model_record(self.model_role)
        if record.command and record.is_finished and record.best_epoch is None:
            return f"{record.command} checkpoint=best"
        return record.command

    def model_metric(self, measure: Measure) -> float:
        """The mean over seeds of the model to use."""
        if self.model_role is None:
            return math.nan
        if self.model_role == Role.EARLY_STOP:
            # Its summary is the reference's, which was scored at the last epoch.
            return mean_over(self.decision.confirmations(Role.EARLY_STOP), measure)
        return self.decision.roles[self.model_role].metrics[measure]

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.decision)

    @property
    def chosen(self) -> Summary | None:
        """The setting to use, if it is one that the search has put forward."""
        if self.model_role not in (Role.WINNER, Role.BEST_LOSS):
            return None
        return self.decision.roles[self.model_role]

    @cached_property
    def leeways(self) -> dict[str, Leeway]:
        """Of the model to use, by the key of a site."""
        if self.chosen is None:
            return {}
        decision = self.decision
        broken = [record.setting for record in decision.records if record.is_broken]
        costly = [decision.roles[each.role].setting for each in self.judgements if each.costs_score]
        return leeways(self.surface, self.chosen, unusable=broken + costly)

    @property
    def winner_is_left_out(self) -> bool:
        """Whether others were confirmed but the winner was not, as under another rule."""
        if self.decision.winner is None or not self.comparisons:
            return False
        return not any(Role.WINNER in comparison.roles for comparison in self.comparisons)

    @cached_property
    def varied_keys(self) -> list[str]:
        return varied_keys(self.decision)

    def varied_values(self, setting: Setting) -> dict[str, Any]:
        """What tells a setting from the sweep's others. A key that it lacks is None."""
        return {key: setting.get(key) for key in self.varied_keys}

    @property
    def reference_name(self) -> str:
        return self.manifest.reference_name if self.manifest else NO_DROPOUT

    @property
    def data_index(self) -> int:
        """Which entry of `manifest.data` describes this condition."""
        if self.manifest is None:
            return 0
        # The decision's condition would not do: it is empty until a second one has a row.
        values = self.decision.records[0].values
        for index, facts in enumerate(self.manifest.data):
            if Condition(facts.condition).is_part_of(values):
                return index
        return 0

    @property
    def _data_facts(self) -> DataFacts:
        if self.manifest is None or not self.manifest.data:
            return DataFacts()
        return self.manifest.data[self.data_index]

    @property
    def chance_score(self) -> float | None:
        return self._data_facts.chance_score

    @property
    def n_folds(self) -> int:
        return self._data_facts.n_folds

    @property
    def rivals(self) -> Rivals:
        return self._data_facts.rivals

    @property
    def scale(self) -> Scale | None:
        """Of the model to use, or of a single run's."""
        record = self.decision.records[-1]
        if record.phase != Phase.SINGLE:
            if self.model_role is None:
                return None
            record = self.decision.model_record(self.model_role)
        return Scale.of(record, self.rivals)

    def configured(self, key: str) -> Any:
        """The value that the sweep's config had for a key, or the first if it had several."""
        if self.manifest is None:
            return None
        values = self.manifest.identity.get(key)
        return values[0] if values else None
