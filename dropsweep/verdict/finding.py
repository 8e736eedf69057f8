"""Everything that is known about one condition of a sweep, before it is worded or drawn."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dropsweep.core.decision import Decision
from dropsweep.core.measures import Measure
from dropsweep.core.setting import Condition, Point, Setting
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Phase, Role
from dropsweep.storage.manifest import NO_DROPOUT, Manifest
from dropsweep.verdict.averages import mean_over
from dropsweep.verdict.confirmation import Comparison
from dropsweep.verdict.judgement import Judgement, judge
from dropsweep.verdict.keys import varied_keys
from dropsweep.verdict.leeway import Leeway, leeways
from dropsweep.verdict.recommendation import Recommendation, recommend
from dropsweep.verdict.surface import Surface


@dataclass(frozen=True)
class Finding:
    decision: Decision
    comparisons: list[Comparison]
    manifest: Manifest | None  # None if only the tables were copied

    @cached_property
    def recommendation(self) -> Recommendation:
        return recommend(self.decision, self.comparisons)

    @cached_property
    def judgements(self) -> list[Judgement]:
        return judge(self.decision, self.comparisons)

    @property
    def model_role(self) -> Role | None:
        """The role whose model to use: the recommended one or, if undecided, the best guess."""
        return self.recommendation.role

    @property
    def model_has_dropout(self) -> bool:
        return self.model_role in (Role.WINNER, Role.BEST_LOSS)

    @property
    def model_overrides(self) -> dict[str, Any]:
        """The overrides that give the model to use."""
        if self.model_role is None:
            return {}
        overrides = self.varied_values(self.decision.roles[self.model_role].setting)
        if self.model_role == Role.EARLY_STOP:
            overrides["checkpoint"] = "best"
        return overrides

    @property
    def model_command(self) -> str | None:
        """The command that trains the model to use, if the table has it."""
        if self.model_role is None:
            return None
        return self.decision.model_record(self.model_role).command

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

    @cached_property
    def leeways(self) -> dict[str, Leeway]:
        """Of the model to use, by the key of a site."""
        if self.model_role is None or not self.model_has_dropout:
            return {}
        return leeways(self.surface, self.decision.roles[self.model_role])

    @property
    def winner_is_left_out(self) -> bool:
        """Whether others were confirmed but the winner was not, as under another rule."""
        if self.decision.winner is None or not self.comparisons:
            return False
        return not any(Role.WINNER in comparison.roles for comparison in self.comparisons)

    @cached_property
    def own_rates(self) -> Summary | None:
        """The search's trials at the config's own rates, however they ended."""
        if self.manifest is None or not self.manifest.own_point:
            return None
        own_point = Point(self.manifest.own_point)
        for record in self.decision.records_in(Phase.SEARCH):
            if own_point.is_part_of(record.values):
                return Summary(self.decision.records_of(record.setting, Phase.SEARCH))
        return None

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
    def chance_score(self) -> float | None:
        if self.manifest is None or not self.manifest.data:
            return None
        return self.manifest.data[self.data_index].chance_score

    def configured(self, key: str) -> Any:
        """The value that the sweep's config had for a key, or the first if it had several."""
        if self.manifest is None:
            return None
        values = self.manifest.identity.get(key)
        return values[0] if values else None
