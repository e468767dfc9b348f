"""A .tar.gz of plain files, written and read a file at a time, in memory that does not grow with their number.

`tarfile` keeps a list of every member, and reads an extended header whole whatever size it claims, so only its
header codec is used.
"""

import gzip
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

LARGEST_FILE_BYTES = 16 * 2**20
# Records pack about tenfold, and pictures not at all.
LARGEST_RATIO = 100

_ANY_RATIO_BYTES = 4 * 2**20
_BLOCK = tarfile.BLOCKSIZE
_END = bytes(2 * _BLOCK)
_GZIP_WINDOW = 16 + zlib.MAX_WBITS


def pack(files: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    packer = zlib.compressobj(1, wbits=_GZIP_WINDOW)
    for name, content in files:
        header = tarfile.TarInfo(name)
        header.size = len(content)
        yield packer.compress(header.tobuf(tarfile.USTAR_FORMAT) + content + bytes(-len(content) % _BLOCK))
    yield packer.compress(_END) + packer.flush()


def unpack(path: Path) -> Iterator[tuple[str, bytes]]:
    """An archive's files. Damage raises ValueError, and the checksum comes last: trust nothing until all is read."""
    try:
        with path.open("rb") as file, gzip.open(file) as stream:
            while (block := stream.read(_BLOCK)) != _END[:_BLOCK]:
                header = tarfile.TarInfo.frombuf(block, "utf-8", "replace")
                if not 0 <= header.size <= LARGEST_FILE_BYTES:
                    raise ValueError("a file in it unpacks to more than any in a backup")
                content = stream.read(header.size + -header.size % _BLOCK)[: header.size]
                if stream.tell() > _ANY_RATIO_BYTES + LARGEST_RATIO * file.tell():
                    raise ValueError("it unpacks to more than a backup does")
                yield header.name, content
            # Reading to the very end is what checks the checksum.
            if len(stream.read(2 * tarfile.RECORDSIZE)) > tarfile.RECORDSIZE:
                raise ValueError("it goes on after its end")
    except (gzip.BadGzipFile, EOFError, zlib.error, tarfile.TarError) as error:
        raise ValueError(str(error)) from error
