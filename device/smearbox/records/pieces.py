"""A large file comes up in pieces, since the server holds a whole request in RAM and the Wi-Fi may drop."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

from smearbox.records.faults import storage_errors

_BLOCK_BYTES = 2**18


@dataclass(frozen=True)
class Piece:
    """The bytes from `offset` on, of a file of `size` bytes."""

    content: IO[bytes]
    offset: int
    size: int

    def add_to(self, path: Path) -> int:
        """Add it only if it continues the file, so a piece may come twice. Returns how many bytes the file has."""
        with storage_errors(), path.open("ab") as file:
            if file.tell() == self.offset:
                while block := self.content.read(min(_BLOCK_BYTES, self.size - file.tell())):
                    file.write(block)
            return file.tell()
