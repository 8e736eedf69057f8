"""Whether a column names rows, names groups of rows, or is a feature.

A name like `species_id` only raises the question. The values answer it, or leave it to the user.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np
import pandas as pd

from dropsweep.data.leaks import MIN_ROWS, are_years, as_array, copies_target, fixes_target, is_text
from dropsweep.data.likeness import Grouping, drift, standard_ranks, unexplained
from dropsweep.data.targets import TargetValues

_MIN_GROUPS_BY_NAME = 10
_MIN_PEOPLE = 5  # Fewer values may be a flag or a kind, as in client=0 or 1.
_NEARLY_ALL = 0.9
_SAMPLE = 500
# Whole numbers that all differ were handed out, not measured, if chance would give this many ties.
_TIES_BY_CHANCE = 5
# A counter matters if it accounts for this share of the target, beyond what the features do.
_NOTABLE_DRIFT = 0.2
_SAME_COURSE_CORRELATION = 0.95
# Groups are many and small if they outnumber the rows of one by this factor.
_MANY_AND_SMALL = 2
_CLASSES_TO_COMPARE = 3

_SAVED_INDEX = re.compile(r"column 1|Unnamed: \d+(\.\d+)*|__index_level_\d+__")
_NAMES_FROM_RESET_INDEX = ("index", "level_0")
_ID_NAME = re.compile(
    r"""
    (?i: (^|[\W_]) (id|uuid) $ )  # shop_id
    | (?i: ^id [\W_] )            # id_shop
    | [a-z] (Id|ID) $             # shopId
    """,
    re.VERBOSE,
)
_SERIAL_NAME = re.compile(r"(^|[\W_])(key|index|no|nr|number)$", re.IGNORECASE)
# A person's rows can give each other away though no column shows a likeness, as in recordings.
_PERSON_NAME = re.compile(
    r"(patient|subject|participant|speaker|user|customer|client|person)"
    r"[\W_]*(id|no|nr|num|number|code|name)?",
    re.IGNORECASE,
)
_LETTERS_AND_DIGITS = r".*[a-z].*\d|\d.*[a-z]"
_NUMBERED_ENDING = r"[\W_]+[a-z]?\d+(\.\w+)?$"  # _3, -a3 or _3.wav


class Reading(Enum):
    FEATURE = auto()
    ID = auto()
    EITHER = auto()  # The data cannot tell, and the result depends on it.


@dataclass
class Evidence:
    """The rows by which columns are judged.

    Attributes:
        features: The columns that count as features so far, in all rows.
        target: What is to be predicted, in all rows.
        train: The numbers of the rows that may be consulted.
        rows: Those of them that are compared with each other, which may leave out copies.
    """

    features: pd.DataFrame
    target: TargetValues
    train: np.ndarray
    rows: np.ndarray

    def others(self, name: str) -> pd.DataFrame:
        return self.features.drop(columns=name, errors="ignore").iloc[self.rows]

    @cached_property
    def target_signals(self) -> list[np.ndarray]:
        """The target as numbers, in each of the forms in which a group may show."""
        values = self.target.values[self.rows]
        if self.target.labels:
            commonest = np.argsort(-np.bincount(values))[:_CLASSES_TO_COMPARE]
            return [(values == label).astype(float) for label in commonest]
        ranks = standard_ranks(values)
        # That one chick is heavier than another shows only once their ages are allowed for.
        return [ranks, unexplained(ranks, self.features.iloc[self.rows])]


def is_saved_index(name: str) -> bool:
    """Whether pandas or R would call a frame's row labels so."""
    return bool(_SAVED_INDEX.fullmatch(name))


def may_be_id(values: pd.Series) -> bool:
    """Whether the column holds text or whole numbers."""
    if is_text(values):
        return True
    sample, rest = np.split(values.to_numpy(), [_SAMPLE])
    return not _has_fractions(sample) and not _has_fractions(rest)


def _has_fractions(numbers: np.ndarray) -> bool:
    return bool((numbers % 1 > 0).any())


def are_codes(values: pd.Series) -> bool:
    """Whether nearly all the values mix letters and digits, like P017."""
    if not is_text(values):
        return False
    distinct = values.cat.categories
    n_codes = distinct.str.match(_LETTERS_AND_DIGITS).sum()
    return bool(n_codes > _NEARLY_ALL * len(distinct))


def stems(codes: pd.Series) -> pd.Series:
    """The codes without their numbered endings: S01 for S01_1, S01_2 and S01_3.wav."""
    shortened = codes.astype("str").str.replace(_NUMBERED_ENDING, "", regex=True)
    return shortened.astype("category")


def read_as_row_id(name: str, column: pd.Series, evidence: Evidence) -> Reading:
    """Whether the column tells the rows apart, and says nothing else about them."""
    consulted = column.iloc[evidence.rows]
    values = consulted.dropna()
    n_rows = len(values)
    if n_rows < MIN_ROWS:
        return Reading.FEATURE
    n_distinct = values.nunique()
    if is_text(values):
        mostly_differ = n_distinct > max(n_rows / 2, MIN_ROWS)
        return Reading.ID if mostly_differ else Reading.FEATURE
    if name in _NAMES_FROM_RESET_INDEX and n_distinct > MIN_ROWS:
        return Reading.ID
    if n_distinct < _NEARLY_ALL * n_rows:
        return Reading.FEATURE

    is_named = bool(_ID_NAME.search(name) or _SERIAL_NAME.search(name))
    tells_time = are_years(values.to_numpy()) or _are_calendar_days(values.to_numpy())
    if is_named and not tells_time:
        return Reading.ID
    if tells_time and not is_named:
        return Reading.FEATURE
    is_counter = n_distinct == n_rows and _would_tie_by_chance(values)
    if not (is_named or is_counter):
        return Reading.FEATURE
    if _may_be_a_clock(name, consulted.to_numpy(), evidence):
        return Reading.EITHER
    return Reading.ID


def _are_calendar_days(numbers: np.ndarray) -> bool:
    """Such as 800102 or 19800102. Numbers that were handed out would not skip from 31 to 101."""
    days = numbers % 100
    months = numbers // 100 % 100
    are_dates = (days >= 1) & (days <= 31) & (months >= 1) & (months <= 12)
    return bool(are_dates.all() and numbers.min() >= 10_000 and np.ptp(months) > 0)


def _would_tie_by_chance(numbers: pd.Series) -> bool:
    n_pairs = len(numbers) ** 2 / 2
    span = numbers.max() - numbers.min()
    return bool(n_pairs >= _TIES_BY_CHANCE * span)


def _may_be_a_clock(name: str, counter: np.ndarray, evidence: Evidence) -> bool:
    """Whether the target moves with a counter, in a way that the features do not account for."""
    if evidence.target.labels:
        # Classes that follow a counter are what a sorted file has.
        return False
    quantities = evidence.target.values[evidence.rows]
    in_counter_order = quantities[np.argsort(counter)]
    if np.mean(np.diff(in_counter_order) == 0) > 0.5:
        # So are long runs of one count.
        return False
    ranks = standard_ranks(quantities)
    if drift(ranks, counter) < _NOTABLE_DRIFT:
        return False

    others = evidence.others(name)
    counter_ranks = standard_ranks(counter)
    for _, column in others.select_dtypes("number").items():
        correlation = np.mean(standard_ranks(column.to_numpy()) * counter_ranks)
        if abs(correlation) > _SAME_COURSE_CORRELATION:
            return False
    return drift(unexplained(ranks, others), counter) >= _NOTABLE_DRIFT


@dataclass
class RepeatingColumn:
    """A column of text or whole numbers, whose values may each name a group of rows.

    Each sign is looked for only when the reading turns on it, since some take every other column.
    """

    name: str
    column: pd.Series
    evidence: Evidence

    def reading(self) -> Reading:
        if not self._repeats_enough():
            return Reading.FEATURE
        if _PERSON_NAME.fullmatch(self.name):
            return self._reading_of_people()
        if not is_text(self.column) and are_years(self._consulted.to_numpy()):
            may_be_numbered_so = self._target_follows and self._rows_are_alike
            return Reading.EITHER if may_be_numbered_so else Reading.FEATURE
        if self.is_named:
            return self._reading_of_a_named_id()
        reading = self._reading_of_text() if is_text(self.column) else self._reading_of_numbers()
        if reading is Reading.FEATURE or self._copies_target():
            # A copy has a check of its own, with a message that fits it.
            return Reading.FEATURE
        return reading

    @property
    def is_named(self) -> bool:
        return bool(_ID_NAME.search(self.name) or _PERSON_NAME.fullmatch(self.name))

    @cached_property
    def holds_words(self) -> bool:
        return is_text(self.column) and not are_codes(self.column)

    def _repeats_enough(self) -> bool:
        grouping = self._grouping
        if not self.is_named:
            return grouping.n_repeated >= MIN_ROWS
        fewest = _MIN_GROUPS_BY_NAME
        if _PERSON_NAME.fullmatch(self.name) and not self.holds_words:
            fewest = _MIN_PEOPLE
        return len(grouping.sizes) >= fewest and grouping.n_repeated > 0

    def _reading_of_people(self) -> Reading:
        if self.holds_words:
            # The subjects at school are words too, but there are only a few.
            return self._id_if_many_and_small()
        if len(self._grouping.sizes) < _MIN_GROUPS_BY_NAME:
            return Reading.EITHER
        return Reading.ID

    def _reading_of_a_named_id(self) -> Reading:
        if self._many_and_small:
            return Reading.ID
        if self._target_follows or self._grouping.accounts_for_any(self._others):
            return Reading.EITHER
        return Reading.FEATURE

    def _reading_of_numbers(self) -> Reading:
        tells_of_target = self._target_follows or self._fixes_target
        if tells_of_target and (self._rows_are_alike or self._is_panel):
            return self._id_if_many_and_small()
        # Numbers by which a file is arranged nearly always name groups, such as schools.
        if self._grouping.comes_in_blocks() and self._target_follows_slightly:
            return Reading.EITHER
        return Reading.FEATURE

    def _reading_of_text(self) -> Reading:
        if self.holds_words:
            return self._reading_of_words()
        if self._fixes_target or self._rows_are_alike or self._is_panel:
            return self._id_if_many_and_small()
        return Reading.FEATURE

    def _reading_of_words(self) -> Reading:
        """Words may be countries or makes, which new rows share, so it takes more to be sure."""
        if self._fixes_target:
            is_no_feature = self.name not in self.evidence.features
            if is_no_feature or self._rows_are_alike:
                return self._id_if_many_and_small()
            return Reading.EITHER
        if self._is_panel:
            return Reading.EITHER
        if self._target_follows and self._many_and_small and self._rows_are_alike:
            return Reading.EITHER
        return Reading.FEATURE

    def _id_if_many_and_small(self) -> Reading:
        return Reading.ID if self._many_and_small else Reading.EITHER

    def _copies_target(self) -> bool:
        return copies_target(as_array(self.column), self.evidence.target, self.evidence.rows)

    @cached_property
    def _consulted(self) -> pd.Series:
        return self.column.iloc[self.evidence.rows]

    @cached_property
    def _grouping(self) -> Grouping:
        return Grouping.of(self._consulted)

    @cached_property
    def _others(self) -> pd.DataFrame:
        return self.evidence.others(self.name)

    @property
    def _many_and_small(self) -> bool:
        """As patients are. A few values with many rows each may as well be categories."""
        # Copies count here, or a category whose rows are much alike would seem to have few.
        grouping = Grouping.of(self.column.iloc[self.evidence.train])
        return grouping.usual_count >= _MANY_AND_SMALL * grouping.usual_size

    @cached_property
    def _fixes_target(self) -> bool:
        return fixes_target(self._consulted, self.evidence.target.values[self.evidence.rows])

    @cached_property
    def _target_follows(self) -> bool:
        return any(map(self._grouping.accounts_for, self.evidence.target_signals))

    @property
    def _target_follows_slightly(self) -> bool:
        return any(map(self._grouping.accounts_slightly_for, self.evidence.target_signals))

    @cached_property
    def _rows_are_alike(self) -> bool:
        strata = self.evidence.target.strata[self.evidence.rows]
        return self._grouping.rows_are_alike(self._others, strata)

    @property
    def _is_panel(self) -> bool:
        return self._target_follows and self._grouping.is_panel(self._others)
