"""Put a backup in the register's place. A power cut leaves the old register or the new one, never a mixture."""

import hashlib
import os
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from smearbox.records.backups import merging
from smearbox.records.backups.merging import AffectedExamination
from smearbox.records.backups.renumbering import keep_ids_apart
from smearbox.records.backups.unpacking import BackupError, unpack_backup
from smearbox.records.database import Database
from smearbox.records.durable import sync_folder
from smearbox.records.faults import storage_errors
from smearbox.records.identity import keep_identity
from smearbox.records.pictures import Pictures
from smearbox.records.pieces import Piece
from smearbox.translations import N_

LARGEST_BACKUP_BYTES = 256 * 2**30


@dataclass(frozen=True)
class RestorePreview:
    """What an unpacked backup holds, and what restoring it would do. `upload` tells one upload from another."""

    upload: str
    made_at: datetime | None
    box: str
    examinations: int
    absent_pictures: int
    leaving: list[AffectedExamination] = field(default_factory=list)
    set_back: list[AffectedExamination] = field(default_factory=list)
    arriving_readers: list[str] = field(default_factory=list)
    closing_readers: list[str] = field(default_factory=list)

    @property
    def key(self) -> str:
        """A text that changes whenever anything here does, so that an answer is to what was shown."""
        return hashlib.sha256(repr(self).encode()).hexdigest()


class Restoration:
    """One restore at a time: `receive` the file, `unpack`, `preview`, `switch` while nothing else writes, `clear`."""

    def __init__(self, data_dir: Path, database: Database) -> None:
        self._database, self._pictures = database, Pictures(data_dir)
        self._work = data_dir / "restoring"
        self._upload = self._work / "backup.tar.gz"
        self._unpacked = self._work / "unpacked"
        self._replaced = data_dir / "replaced"
        self._waiting: RestorePreview | None = None

    def begin(self, size_bytes: int, *, reserve_bytes: int = 0) -> None:
        """Refuse a backup that would leave the card with less than `reserve_bytes`."""
        self.clear()
        if size_bytes > LARGEST_BACKUP_BYTES:
            raise BackupError(N_("This file is larger than any backup. Nothing was changed."))
        with storage_errors():
            # The file, and what it unpacks to.
            if 2 * size_bytes + reserve_bytes > shutil.disk_usage(self._work.parent).free:
                raise BackupError(N_("The card has no room for this backup. Restore it on a larger card."))
            self._unpacked.mkdir(parents=True)
            self._upload.touch()

    def receive(self, piece: Piece) -> int:
        """Returns how many of the backup's bytes are here."""
        if not self._upload.exists():
            raise BackupError(N_("The upload was interrupted. Choose the backup again."))
        return piece.add_to(self._upload)

    def unpack(self) -> None:
        if not self._upload.exists():
            raise BackupError(N_("Choose a backup file."))
        made_at = unpack_backup(self._upload, self._unpacked)
        with self._restored() as restored:
            self._upload.unlink()
            (box,) = restored.execute("SELECT identity FROM boxes ORDER BY position DESC").fetchone()
            (examinations,) = restored.execute("SELECT count(*) FROM examinations").fetchone()
            absent = len(self._absent_pictures(restored))
        self._waiting = RestorePreview(secrets.token_hex(8), made_at, box, examinations, absent)

    def preview(self, restorer: str, *, compare: bool = True) -> RestorePreview | None:
        """The backup that is unpacked, if there is one. Without `compare`, the box's register is not read."""
        if self._waiting is None or not compare:
            return self._waiting
        with self._restored() as both:
            self._attach_live(both)
            return replace(
                self._waiting,
                leaving=merging.leaving(both),
                set_back=merging.set_back(both),
                arriving_readers=merging.arriving_readers(both),
                closing_readers=merging.closing_readers(both, restorer),
            )

    def switch(self, restorer: str = "", now: datetime | None = None) -> None:
        with self._restored() as restored, self._database.connect() as live:
            self._keep_present_register()
            _link_pictures(Pictures(self._unpacked), self._pictures)
            absent = [(name,) for name in self._absent_pictures(restored)]
            self._attach_live(restored)
            # No row may name a picture that is not there.
            restored.executemany("UPDATE main.fields SET picture = NULL WHERE picture = ?", absent)
            keep_ids_apart(restored)
            merging.keep_what_was_seen(restored)
            keep_identity(live, restored, now)
            merging.keep_readers(restored, restorer)
            merging.keep_audit_trail(restored)
            merging.keep_counters(restored)
            restored.commit()
            restored.execute("DETACH live")
            unwanted = set(self._pictures.names()) - _named_pictures(restored)
            # One transaction on the live database: this is the moment of the switch.
            restored.backup(live)
            live.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        for name in unwanted:
            self._pictures.remove(name)

    def clear(self) -> None:
        self._waiting = None
        shutil.rmtree(self._work, ignore_errors=True)

    def replaced_registers(self) -> dict[int, Path]:
        """The data folders of the registers that a backup replaced, by number."""
        return dict(sorted((int(path.name), path) for path in self._replaced.glob("[0-9]*")))

    def delete_replaced(self, number: int) -> None:
        deleted = self._work / f"deleted-{secrets.token_hex(4)}"
        with storage_errors():
            self._work.mkdir(exist_ok=True)
            self.replaced_registers()[number].rename(deleted)
        shutil.rmtree(deleted, ignore_errors=True)

    @contextmanager
    def _restored(self) -> Iterator[sqlite3.Connection]:
        with storage_errors(), closing(sqlite3.connect(Database(self._unpacked).path)) as restored:
            restored.row_factory = sqlite3.Row
            yield restored

    def _attach_live(self, restored: sqlite3.Connection) -> None:
        # Connecting makes the register if there is none, and brings its schema up to date.
        with self._database.connect():
            restored.execute("ATTACH ? AS live", (str(self._database.path),))

    def _absent_pictures(self, restored: sqlite3.Connection) -> set[str]:
        """The pictures that the backup left out, and that the box does not have either."""
        return _named_pictures(restored) - set(Pictures(self._unpacked).names()) - set(self._pictures.names())

    def _keep_present_register(self) -> None:
        """Keep the register aside, since it may hold results that the backup lacks."""
        draft = self._work / "replaced"
        with self._database.connect() as live:
            if not live.execute("SELECT 1 FROM examinations").fetchone():
                return
            draft.mkdir(mode=0o700)
            with closing(sqlite3.connect(Database(draft).path)) as copy:
                live.backup(copy)
        _link_pictures(self._pictures, Pictures(draft))
        sync_folder(draft)
        self._replaced.mkdir(exist_ok=True)
        draft.rename(self._replaced / str(max(self.replaced_registers(), default=0) + 1))
        sync_folder(self._replaced)
        sync_folder(self._replaced.parent)


def _link_pictures(source: Pictures, target: Pictures) -> None:
    """Give the target the source's pictures, which takes no room."""
    names = set(source.names())
    for name in names:
        path = target.path(name)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            os.link(source.path(name), path)
    if names:
        for folder in (*{target.path(name).parent for name in names}, target.folder, target.folder.parent):
            sync_folder(folder)


def _named_pictures(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT picture FROM main.fields WHERE picture IS NOT NULL")}
