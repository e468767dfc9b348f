"""Back the records up, and restore them after saying what that would do."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from smearbox.hardware.clock import Clock
from smearbox.records.backups.restore import Restoration, RestorePreview
from smearbox.records.backups.unpacking import BackupError
from smearbox.records.backups.writing import BACKUP_TAKEN, missing_pictures, stream_backup
from smearbox.records.blinding import hidden_from, unblind_wholly
from smearbox.records.controls import unanswered_slides
from smearbox.records.database import Database
from smearbox.records.faults import StorageError, StorageFault
from smearbox.records.identity import box_identity
from smearbox.records.pictures import Pictures
from smearbox.records.pieces import Piece
from smearbox.station.office.staff import Staff
from smearbox.station.refusals import found
from smearbox.station.storage import StorageWatch
from smearbox.translations import N_

_KEPT_WITHIN_S = 3600


@dataclass(frozen=True)
class BackupFile:
    """A backup, whose content is made as it is read."""

    name: str
    content: Iterator[bytes]


@dataclass
class _SentBackup:
    name: str
    at_s: float
    recorded: bool = False


class Backups:
    """`paused` holds the station's work, and has it take up the records afresh afterwards."""

    def __init__(
        self,
        database: Database,
        pictures: Pictures,
        *,
        storage: StorageWatch,
        staff: Staff,
        clock: Clock,
        paused: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._database, self._pictures, self._storage = database, pictures, storage
        self._staff, self._clock, self._paused = staff, clock, paused
        self._restoration = Restoration(database.path.parent, database)
        self._one_at_a_time = threading.Lock()
        self._restored_key: str | None = None
        self._unreadable_pictures = 0
        self._sent: _SentBackup | None = None

    def missing_pictures(self) -> int:
        """How many pictures a full backup would lack: those that are gone, or that the last one could not read."""
        with self._database.read() as connection:
            return max(missing_pictures(connection, self._pictures), self._unreadable_pictures)

    def would_unblind(self, reader: str) -> bool:
        """Whether a backup would hold what this reader must not see, if they are to read it blind."""
        with self._database.read() as connection:
            return any(unanswered_slides(connection, reader).values()) or bool(hidden_from(connection, reader))

    def back_up(self, *, full: bool, by: str) -> BackupFile:
        """A small backup has only the pictures of confirmed parasites and of unsigned slides."""
        now = self._now()
        parts = ("smearbox", box_identity(self._database), now and now.date(), "full" if full else "small")
        name = "-".join(str(part) for part in parts if part) + ".tar.gz"
        self._unblind(by)
        self._staff.audit(by, N_("Backup started"), name)
        self._sent = None

        def content() -> Iterator[bytes]:
            missing: list[str] = []
            yield from stream_backup(
                self._database, self._pictures, all_pictures=full, made_at=now, on_missing=missing.append
            )
            self._unreadable_pictures = len(missing) if full else max(len(missing), self._unreadable_pictures)
            if missing:
                self._staff.audit(by, N_("Pictures missing from a backup"), str(len(missing)))
            self._sent = _SentBackup(name, self._clock.elapsed_s())

        return BackupFile(name, content())

    def note_kept(self, *, by: str) -> bool:
        """Record the backup that was just sent to its end, or return False if none was.

        It takes a person's word, since the box cannot see whether the last bytes arrived, or the phone kept the file.
        """
        sent = self._sent
        if sent is None or self._clock.elapsed_s() - sent.at_s > _KEPT_WITHIN_S:
            return False
        if not sent.recorded:
            sent.recorded = True
            self._staff.audit(by, BACKUP_TAKEN, sent.name)
        return True

    def receive(self, piece: Piece) -> int:
        """Take a piece of a backup, and say how many bytes are here. The piece at offset 0 starts an upload afresh."""
        with self._alone():
            if piece.offset == 0:
                # Below the reserve the box would give up its own pictures, for a restore that may yet be declined.
                self._restoration.begin(piece.size, reserve_bytes=self._storage.reserve_bytes)
            return self._restoration.receive(piece)

    def check_upload(self) -> None:
        """Unpack and check what was received. The register does not change."""
        with self._one_at_a_time:
            if self._restoration.preview("", compare=False):
                return
            try:
                self._restoration.unpack()
            except BaseException:
                self._restoration.clear()
                raise

    def preview(self, *, by: str) -> RestorePreview | None:
        """What restoring the checked upload would do, or None if there is no such upload."""
        with self._one_at_a_time:
            return self._preview(by)

    def restore(self, key: str, *, by: str) -> bool:
        """Restore the upload, if the preview with this key still holds. A second tap finds it done."""
        with self._one_at_a_time:
            if key == self._restored_key:
                return True
            with self._paused():
                preview = self._preview(by)
                if preview is None or preview.key != key:
                    return False
                try:
                    if self._storage.fault is StorageFault.DAMAGED:
                        self._storage.set_aside_damaged()
                    self._restoration.switch(by, self._now())
                finally:
                    self._restoration.clear()
            self._restored_key, self._unreadable_pictures = key, 0
        self._staff.sessions.follow(self._staff.readers())
        self._staff.audit(by, N_("Backup restored"), f"{preview.box} {preview.made_at or ''}".strip())
        return True

    def discard_upload(self) -> None:
        with self._one_at_a_time:
            self._restoration.clear()

    def replaced_registers(self) -> list[int]:
        """The numbers of the registers that a restore put aside."""
        return list(self._restoration.replaced_registers())

    def back_up_replaced(self, number: int, *, by: str) -> BackupFile:
        folder = self._replaced(number)
        name = f"smearbox-{box_identity(self._database)}-replaced-{number}.tar.gz"
        self._unblind(by)
        self._staff.audit(by, N_("Replaced register saved"), name)

        def content() -> Iterator[bytes]:
            with closing(Database(folder)) as database:
                yield from stream_backup(database, Pictures(folder))

        return BackupFile(name, content())

    def delete_replaced(self, number: int, *, by: str) -> None:
        with self._one_at_a_time:
            if number in self.replaced_registers():
                self._restoration.delete_replaced(number)
                self._staff.audit(by, N_("Replaced register deleted"), str(number))

    def _unblind(self, reader: str) -> None:
        """A backup holds every result and answer. A card that takes no more must still be backed up."""
        with suppress(StorageError):
            with self._database.write() as connection:
                given_up = unblind_wholly(connection, reader)
            if given_up:
                self._staff.audit(reader, N_("Gave up blind reading to take a backup"))

    def _now(self) -> datetime | None:
        return self._clock.now() if self._clock.trusted else None

    def _preview(self, by: str) -> RestorePreview | None:
        return self._restoration.preview(by, compare=self._storage.fault is not StorageFault.DAMAGED)

    def _replaced(self, number: int) -> Path:
        return found(self._restoration.replaced_registers().get(number))

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._one_at_a_time.acquire(blocking=False):
            raise BackupError(N_("A backup is being restored. Wait until that is done."))
        try:
            yield
        finally:
            self._one_at_a_time.release()
