"""What the reader has to tell the reviewer."""

from dataclasses import dataclass, field
from typing import Literal

from evalreport.cases import LOST_ROWS, Notice

_SERIOUS_SHARE = 0.05


@dataclass
class Log:
    """Collects the fields of `Cases` that describe the reading. It all ends up in the report."""

    reading: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    excluded: dict[str, int] = field(default_factory=dict)
    rows_per_id: float = 1.0

    def say(self, sentence: str) -> None:
        """Record a choice that the reader made, once."""
        if sentence not in self.reading:
            self.reading.append(sentence)

    def exclude(self, reason: str, rows: int) -> None:
        if rows:
            self.excluded[reason] = self.excluded.get(reason, 0) + rows

    def notice_loss(
        self, text: str, share: float, model: str | None = None, clause: str = ""
    ) -> None:
        """Tell of rows that could not be used: a note if they are few, else a warning."""
        severity: Literal["note", "warning"] = "warning" if share > _SERIOUS_SHARE else "note"
        self.notices.append(Notice(severity, text, model, LOST_ROWS, clause))
