"""What can go wrong with the card, in terms that say what to do."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

from smearbox.errors import SmearboxError


class StorageFault(StrEnum):
    FULL = "full"
    READ_ONLY = "read-only"
    DAMAGED = "damaged"
    NEWER = "newer"
    FAILING = "failing"
    VOLATILE = "volatile"


class StorageError(SmearboxError):
    def __init__(self, fault: StorageFault, detail: str) -> None:
        super().__init__(f"The records cannot be used ({fault}): {detail}")
        self.fault = fault


_BY_SQLITE_CODE = {
    sqlite3.SQLITE_FULL: StorageFault.FULL,
    sqlite3.SQLITE_READONLY: StorageFault.READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: StorageFault.READ_ONLY,
    sqlite3.SQLITE_CORRUPT: StorageFault.DAMAGED,
    sqlite3.SQLITE_NOTADB: StorageFault.DAMAGED,
    sqlite3.SQLITE_IOERR: StorageFault.FAILING,
    sqlite3.SQLITE_BUSY: StorageFault.FAILING,
}
_BY_ERRNO = {
    errno.ENOSPC: StorageFault.FULL,
    errno.EDQUOT: StorageFault.FULL,
    errno.EROFS: StorageFault.READ_ONLY,
    errno.EACCES: StorageFault.READ_ONLY,
    errno.EPERM: StorageFault.READ_ONLY,
}


@contextmanager
def storage_errors() -> Iterator[None]:
    """Raise the card's faults as StorageError. A mistake in a query stays what it is."""
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0)
        # The write-ahead log's index is the first thing that a full card has no room for.
        fault = StorageFault.FULL if code == sqlite3.SQLITE_IOERR_SHMSIZE else _BY_SQLITE_CODE.get(code & 0xFF)
        if fault is None:
            raise
        raise StorageError(fault, str(error)) from error
    except OSError as error:
        raise StorageError(_BY_ERRNO.get(error.errno or 0, StorageFault.FAILING), str(error)) from error
