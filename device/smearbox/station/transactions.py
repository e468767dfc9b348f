"""What every use case builds on: a turn among the presses, one transaction, and its entry in the audit trail."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime

from smearbox.hardware.clock import Clock
from smearbox.records.audit import Event, add_event
from smearbox.records.database import Database
from smearbox.records.faults import StorageError, StorageFault
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.station.storage import StorageWatch


@dataclass(frozen=True)
class Transaction:
    """A change to the records in the making. `now` is None while the clock is not trusted."""

    connection: sqlite3.Connection
    now: datetime | None

    def audit(self, reader: str, action: str, detail: str = "") -> None:
        """Add to the audit trail, together with the change or not at all. Mark `action` with N_."""
        add_event(self.connection, Event(self.now, reader, action, detail))


class Transactions:
    """Any thread may make changes. `turn` holds the station's worker, and `follow` brings the bench up to date."""

    def __init__(
        self,
        database: Database,
        storage: StorageWatch,
        clock: Clock,
        *,
        turn: Callable[[], AbstractContextManager[None]],
        follow: Callable[[], None],
    ) -> None:
        self.turn = turn
        self._database = database
        self._storage = storage
        self._clock = clock
        self._follow = follow
        self._generation = 0

    def refuse_waiting(self) -> None:
        """Refuse the changes that wait for their turn. After a restore, their numbers may name other patients."""
        self._generation += 1

    def read(self) -> AbstractContextManager[sqlite3.Connection]:
        """One consistent view of the records, which waits for nothing."""
        return self._database.read()

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """No press is counted meanwhile, and an exception undoes it all. Afterwards every phone sees the change."""
        generation = self._generation
        with self.turn():
            if generation != self._generation:
                raise RefusedError(Refusal.CHANGED)
            # A full card may still have room for a result. Writing to a damaged database can only harm it more.
            if self._storage.fault is StorageFault.DAMAGED:
                raise StorageError(StorageFault.DAMAGED, "it failed its check")
            with self._database.write() as connection:
                yield Transaction(connection, self._clock.now() if self._clock.trusted else None)
            self._follow()
