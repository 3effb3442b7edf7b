"""What the reader has to tell the reviewer."""

from dataclasses import dataclass, field

from evalreport.cases import Notice


@dataclass
class Log:
    """Collects the fields of `Cases` that describe the reading. It all ends up in the report."""

    reading: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    excluded: dict[str, int] = field(default_factory=dict)

    def say(self, sentence: str) -> None:
        """Record a choice that the reader made, once."""
        if sentence not in self.reading:
            self.reading.append(sentence)

    def exclude(self, reason: str, rows: int) -> None:
        if rows:
            self.excluded[reason] = self.excluded.get(reason, 0) + rows


def counted(number: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
