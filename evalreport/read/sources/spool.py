"""Blocks of bytes that are set aside while a source is read, on disk if memory is short."""

from evalreport.engine.scratch import Scratch
from evalreport.engine.store import Store


class Spool:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._file: Scratch | None = None
        self._blocks: list[bytes | tuple[Scratch, int, int]] = []

    def __len__(self) -> int:
        return len(self._blocks)

    def add(self, block: bytes) -> int:
        """The result is the block's number."""
        if self._store.budget.may_keep(len(block)):
            self._blocks.append(block)
        else:
            file = self._file = self._file or Scratch(self._store.folder)
            self._blocks.append((file, file.size, file.size + len(block)))
            file.append(block)
        return len(self._blocks) - 1

    def block(self, number: int) -> bytes:
        kept = self._blocks[number]
        if isinstance(kept, bytes):
            return kept
        file, start, stop = kept
        return file.read(start, stop)
