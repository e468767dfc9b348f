"""Build a register from a backup, in a folder of its own, and check it."""

import base64
import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from smearbox.errors import SmearboxError
from smearbox.records.backups.archive import unpack
from smearbox.records.backups.writing import FORMAT, MANIFEST, stored_columns
from smearbox.records.database import Database, migrate, schema_scripts
from smearbox.records.examinations import Examination, stored_time
from smearbox.records.faults import storage_errors
from smearbox.records.pictures import Pictures
from smearbox.records.results import SignedResult
from smearbox.translations import N_

_PICTURE_NAME = re.compile(r"[0-9a-f]{32}")
_NOT_A_BACKUP = N_("This file is not a smearbox backup. Nothing was changed.")


class BackupError(SmearboxError):
    """A backup that cannot be restored. Its message is in the catalogues."""


def unpack_backup(backup: Path, folder: Path) -> datetime | None:
    """Make `folder` a data folder with the backup's records, in today's schema. Returns when the backup was made."""
    files = unpack(backup)
    pictures = Pictures(folder)
    try:
        with storage_errors(), closing(sqlite3.connect(Database(folder).path, isolation_level=None)) as connection:
            # Nothing depends on this copy until it is whole.
            connection.execute("PRAGMA synchronous = OFF")
            manifest = _manifest_of(files)
            migrate(connection, schema_scripts()[: int(manifest["schema"])])
            _load(files, connection, pictures)
            migrate(connection)
            _check(connection)
            return _made_at(manifest, connection)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, sqlite3.Error) as error:
        raise BackupError(N_("This backup is damaged or incomplete. Nothing was changed.")) from error


def _manifest_of(files: Iterator[tuple[str, bytes]]) -> dict[str, Any]:
    try:
        name, content = next(files)
    except (ValueError, StopIteration) as error:
        raise BackupError(_NOT_A_BACKUP) from error
    if name != MANIFEST:
        raise BackupError(_NOT_A_BACKUP)
    manifest: dict[str, Any] = json.loads(content)
    if manifest["format"] > FORMAT or manifest["schema"] > len(schema_scripts()):
        raise BackupError(N_("This backup is from a later release. Update the box, and restore it then."))
    if manifest["schema"] < 1:
        raise ValueError("it has no schema")
    return manifest


def _made_at(manifest: dict[str, Any], connection: sqlite3.Connection) -> datetime | None:
    # Release 0.1.0 wrote no date here. The last entry of its audit trail is the backup itself.
    last_entry = connection.execute("SELECT at FROM audit ORDER BY id DESC LIMIT 1").fetchone()
    return stored_time(manifest.get("made_at", last_entry and last_entry[0]))


def _load(files: Iterator[tuple[str, bytes]], connection: sqlite3.Connection, pictures: Pictures) -> None:
    tables = stored_columns(connection)
    connection.execute("BEGIN")
    for name, content in files:
        match name.removesuffix(".jpg").split("/"):
            case ["pictures", picture] if _PICTURE_NAME.fullmatch(picture):
                pictures.add(content, picture)
            case ["tables", table, _]:
                part, columns = json.loads(content, object_hook=_blob), tables[table]
                if part["columns"] != columns:
                    raise ValueError(f"{name} has other columns")
                if table == "sqlite_sequence":
                    connection.execute("DELETE FROM sqlite_sequence")
                marks = ", ".join("?" * len(columns))
                connection.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", part["rows"])
            case _:
                raise ValueError(f"{name} does not belong in it")
    connection.commit()


def _blob(value: dict[str, Any]) -> object:
    return base64.b64decode(value["base64"]) if "base64" in value else value


def _check(connection: sqlite3.Connection) -> None:
    if connection.execute("PRAGMA foreign_key_check").fetchone():
        raise ValueError("a row refers to one that is missing")
    connection.row_factory = sqlite3.Row
    for row in connection.execute("SELECT * FROM examinations"):
        Examination.from_row(row)
    for row in connection.execute("SELECT * FROM results"):
        SignedResult.from_row(row)
    for (name,) in connection.execute("SELECT picture FROM fields WHERE picture IS NOT NULL"):
        if not _PICTURE_NAME.fullmatch(name):
            raise ValueError("a picture's name is none of ours")
