"""New examples that have been read, and wait to be encoded."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Examples:
    """Slice it to encode a few at a time."""

    values: Any  # a DataFrame of the columns that the model uses, or an array
    files: list[str] | None = None  # for images: the file of each
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> "Examples":
        return Examples(self.values[rows], self.files and self.files[rows], self.notes)
