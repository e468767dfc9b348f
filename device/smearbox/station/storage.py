"""Watches the card: notices a fault, notices when it has gone, and makes room in time."""

import itertools
import logging
import os
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path

from smearbox.records.backups.renumbering import leave_lost_ids
from smearbox.records.database import Database, schema_version
from smearbox.records.durable import write_durably
from smearbox.records.faults import StorageError, StorageFault, storage_errors
from smearbox.records.pictures import Pictures, give_up_pictures, remove_strays

RESERVE_BYTES = 512 * 2**20
# Counting stops at this share of the reserve, and what is left is kept for results.
_LAST_SHARE = 1 / 16
_PICTURES_AT_A_TIME = 50

log = logging.getLogger(__name__)


def disk_space(folder: Path) -> tuple[int, int]:
    """Free bytes, and all bytes."""
    usage = shutil.disk_usage(folder)
    return usage.free, usage.total


class StorageWatch:
    """Watches the card on a thread of its own, as checking a large database takes longer than a press may wait."""

    def __init__(
        self,
        database: Database,
        pictures: Pictures,
        *,
        space: Callable[[Path], tuple[int, int]] = disk_space,
        interval_s: float = 2.0,
    ) -> None:
        self.fault: StorageFault | None = None
        self.short_of_room = False
        self.reserve_bytes = 0
        self._database = database
        self._pictures = pictures
        self._folder = database.path.parent
        self._space = space
        self._interval_s = interval_s
        self._checked = False
        self._prefixes = itertools.cycle(f"{number:02x}" for number in range(256))
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="storage", daemon=True)

    def start(self) -> None:
        self._look(thoroughly=False)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(2.0)

    def report(self, error: StorageError) -> None:
        if error.fault is not self.fault:
            log.error("%s", error)
        self.fault = error.fault
        self._checked &= error.fault is not StorageFault.DAMAGED

    def set_aside_damaged(self) -> Path:
        """Start an empty register beside the damaged one, and say where that is kept."""
        kept = self._database.set_aside()
        with self._database.write() as connection:
            leave_lost_ids(connection)
        self._look(thoroughly=True)
        return kept

    def make_room(self) -> None:
        """One short step. Call it where no picture can be on its way into the database."""
        remove_strays(self._database, self._pictures, next(self._prefixes))
        give_up_pictures(self._database, self._pictures, _PICTURES_AT_A_TIME)

    def _run(self) -> None:
        pause_s = 0.0
        while not self._stopping.wait(pause_s):
            started = time.monotonic()
            self._look(thoroughly=not self._checked)
            pause_s = self._interval_s + (time.monotonic() - started if self.fault else 0)

    def _look(self, *, thoroughly: bool) -> None:
        former = self.fault
        try:
            with storage_errors():
                if thoroughly:
                    self._database.check()
                    self._checked = True
                with self._database.read() as connection:
                    schema_version(connection)
                self._check_room()
                if former:
                    self._try_writing()
        except StorageError as error:
            self.report(error)
        else:
            if former:
                self.fault = None

    def _check_room(self) -> None:
        # This also says no to root where the file system is mounted read-only.
        if not os.access(self._folder, os.W_OK):
            raise StorageError(StorageFault.READ_ONLY, f"{self._folder} cannot be written to")
        free, total = self._space(self._folder)
        self.reserve_bytes = reserve = min(RESERVE_BYTES, total // 10)
        self.short_of_room = free < reserve
        if free < reserve * _LAST_SHARE:
            raise StorageError(StorageFault.FULL, f"{self._folder} has {free >> 10} kB left")

    def _try_writing(self) -> None:
        probe = self._folder / "probe"
        write_durably(probe, bytes(2**16))
        probe.unlink(missing_ok=True)
        with self._database.write() as connection:
            connection.execute(f"PRAGMA user_version = {schema_version(connection)}")
