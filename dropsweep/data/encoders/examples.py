"""New examples that have been read, and wait to be encoded."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class NewExamples:
    """Examples to predict for. Slice them to encode a few at a time.

    Attributes:
        values: A DataFrame of the columns that the model uses, or an array.
        files: The file of each example, if they are images.
        notes: How they were read, for the user.
    """

    values: Any
    files: list[str] | None = None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> "NewExamples":
        files = None if self.files is None else self.files[rows]
        return NewExamples(self.values[rows], files, self.notes)
