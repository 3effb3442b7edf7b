"""What a run tells of its progress."""


class Progress:
    """Shows nothing. A subclass may be told from any thread."""

    def stage(self, name: str) -> None:
        """A stage begins. How many passes it will make is not known."""

    def rows_read(self, rows: int) -> None:
        """So many rows of a source have arrived, of a number that is not known."""

    def partitions_done(self, done: int, total: int) -> None:
        """A pass over the partitions has come this far. It begins at 0."""
