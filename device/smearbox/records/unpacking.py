"""Build a register from a backup, in a folder of its own, and check it."""

import base64
import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from smearbox.errors import SmearboxError
from smearbox.records.archive import unpack
from smearbox.records.backup import FORMAT, MANIFEST, stored_columns
from smearbox.records.database import Database
from smearbox.records.examinations import Examination
from smearbox.records.faults import storage_errors
from smearbox.records.migrations import migrate, schema_scripts
from smearbox.records.pictures import Pictures
from smearbox.records.results import SignedResult
from smearbox.translations import N_

_PICTURE_NAME = re.compile(r"[0-9a-f]{32}")
_NOT_A_BACKUP = N_("This file is not a smearbox backup. Nothing was changed.")


class BackupError(SmearboxError):
    """The message is in the catalogues."""


def unpack_backup(backup: Path, folder: Path) -> None:
    """Make `folder` a data folder with the backup's records, in today's schema."""
    files = unpack(backup)
    pictures = Pictures(folder)
    try:
        with storage_errors(), closing(sqlite3.connect(Database(folder).path, isolation_level=None)) as connection:
            # Nothing depends on this copy until it is whole.
            connection.execute("PRAGMA synchronous = OFF")
            migrate(connection, schema_scripts()[: _schema_of(files)])
            _load(files, connection, pictures)
            migrate(connection)
            _check(connection)
            _forget_absent(connection, pictures)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, sqlite3.Error) as error:
        raise BackupError(N_("This backup is damaged or incomplete. Nothing was changed.")) from error


def _schema_of(files: Iterator[tuple[str, bytes]]) -> int:
    try:
        name, content = next(files)
    except (ValueError, StopIteration) as error:
        raise BackupError(_NOT_A_BACKUP) from error
    if name != MANIFEST:
        raise BackupError(_NOT_A_BACKUP)
    manifest = json.loads(content)
    if manifest["format"] > FORMAT or manifest["schema"] > len(schema_scripts()):
        raise BackupError(N_("This backup is from a later release. Update the box, and restore it then."))
    if manifest["schema"] < 1:
        raise ValueError("it has no schema")
    return int(manifest["schema"])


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


def _forget_absent(connection: sqlite3.Connection, pictures: Pictures) -> None:
    """A backup may leave pictures out, and no row may name one that is not there."""

    def is_here(name: object) -> bool:
        return isinstance(name, str) and bool(_PICTURE_NAME.fullmatch(name)) and pictures.path(name).exists()

    connection.create_function("is_here", 1, is_here)
    connection.execute("UPDATE fields SET picture = NULL WHERE picture IS NOT NULL AND NOT is_here(picture)")
