"""What a sweep means to train under one condition, whatever the results turn out to be."""

from dataclasses import dataclass

from dropsweep.core.setting import Setting

REFERENCE_SEEDS = 3
# Confirmation's seeds lie this far beyond the search's, so that they are fresh.
_CONFIRM_SEED_OFFSET = 1000


def further_reference_seeds(search_seeds: list[int]) -> list[int]:
    """Those that the reference needs, beyond the search's own, to have REFERENCE_SEEDS."""
    first = max(search_seeds) + 1
    n_lacking = REFERENCE_SEEDS - len(search_seeds)
    return list(range(first, first + n_lacking))


@dataclass(frozen=True)
class Plan:
    n_points: int
    search_seeds: list[int]
    # After how many fresh seeds the confirmation is looked at. It ends at the first plain answer.
    looks: tuple[int, ...]
    # The settings without dropout to try first. There are several if other keys are searched too,
    # as dropout must not get the credit for, say, a better learning rate.
    baselines: list[Setting]
    saves_models: bool  # false for a user's own training, whose weights we never see
    tries_early_stop: bool = False  # whether the reference is also scored at its best epoch
    # Whether the reference's further seeds are confirmation's first, so one training serves both.
    shares_seeds: bool = False
    # Whether confirmation may take no more trainings than the search may, beyond the least needed.
    is_frugal: bool = False
    # False for a command that gets no seed. If its runs are all alike, more of them prove nothing.
    passes_seeds: bool = True
    # Whether the reference's first run is repeated, to see that the seed fixes its result.
    checks_seeding: bool = False
    # Whether the search ends short of `n_points` once its answer has settled.
    may_stop_early: bool = False

    @property
    def confirm_seeds(self) -> list[int]:
        """All that the last look would have."""
        return self._fresh_seeds(max(self.looks, default=0))

    @property
    def further_seeds(self) -> list[int]:
        """The reference's, beyond the search's own."""
        unshared = further_reference_seeds(self.search_seeds)
        return self._fresh_seeds(len(unshared)) if self.shares_seeds else unshared

    @property
    def model_seed(self) -> int:
        """That of the model to use."""
        return [*self.confirm_seeds, *self.search_seeds][0]

    @property
    def searches_other_keys(self) -> bool:
        return len(self.baselines) > 1

    def _fresh_seeds(self, count: int) -> list[int]:
        first = (max(self.search_seeds) + _CONFIRM_SEED_OFFSET) % 2**31
        return list(range(first, first + count))
