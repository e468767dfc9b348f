"""A backup: the tables' rows as JSON, then the pictures.

It is streamed, so a full or read-only card can still be backed up. It holds no SQL and no database file, so restoring
one runs nothing that it brought.
"""

import base64
import json
import sqlite3
from collections.abc import Callable, Iterator
from datetime import datetime

from smearbox.records.backups.archive import pack
from smearbox.records.database import Database, schema_version
from smearbox.records.examinations import local_time, stored_time
from smearbox.records.pictures import Pictures
from smearbox.translations import N_

FORMAT = 1
MANIFEST = "smearbox-backup.json"
# In the audit trail, of a backup that an administrator has on their phone.
BACKUP_TAKEN = N_("Backup taken")

_PART_BYTES = 2**19
_ALL_PICTURES = "SELECT DISTINCT picture FROM fields WHERE picture IS NOT NULL"
_NEEDED_PICTURES = f"""{_ALL_PICTURES} AND (
    id IN (SELECT field_id FROM suspects WHERE verdict = 'confirmed') OR
    slide_id IN (SELECT slides.id FROM slides JOIN examinations ON examinations.id = examination_id WHERE open))"""


def stream_backup(
    database: Database,
    pictures: Pictures,
    *,
    all_pictures: bool = True,
    made_at: datetime | None = None,
    on_missing: Callable[[str], None] = lambda name: None,
) -> Iterator[bytes]:
    """A backup's bytes. Without `all_pictures`, it has only those of confirmed parasites and of unsigned slides.

    `on_missing` is told of each picture that belongs in the backup and cannot be read.
    """
    query = _ALL_PICTURES if all_pictures else _NEEDED_PICTURES
    return pack(_files(database, pictures, query, made_at, on_missing))


def missing_pictures(connection: sqlite3.Connection, pictures: Pictures) -> int:
    """How many of the pictures that the records name are not on the card."""
    return sum(not pictures.path(name).exists() for (name,) in connection.execute(_ALL_PICTURES))


def last_backup_at(connection: sqlite3.Connection) -> datetime | None:
    """The local time of the latest backup that was taken, if one is known."""
    (at,) = connection.execute("SELECT max(at) FROM audit WHERE action = ?", (BACKUP_TAKEN,)).fetchone()
    return stored_time(at)


def stored_columns(connection: sqlite3.Connection) -> dict[str, list[str]]:
    """Each table's columns, without what SQLite works out by itself: generated columns and the search index."""
    tables = connection.execute(
        "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT GLOB 'sqlite_*'"
    )
    # Last, because putting rows into the others moves these counters.
    names = [*sorted(name for (name,) in tables), "sqlite_sequence"]
    return {
        table: [name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table,))]
        for table in names
    }


def _files(
    database: Database,
    pictures: Pictures,
    picture_query: str,
    made_at: datetime | None,
    on_missing: Callable[[str], None],
) -> Iterator[tuple[str, bytes]]:
    with database.read() as connection:
        manifest = {"format": FORMAT, "schema": schema_version(connection), "made_at": made_at and local_time(made_at)}
        yield MANIFEST, json.dumps(manifest).encode()
        for table, columns in stored_columns(connection).items():
            rows = connection.execute(f"SELECT {', '.join(columns)} FROM {table}")
            for number, part in enumerate(_parts(rows)):
                yield f"tables/{table}/{number}.json", f'{{"columns":{json.dumps(columns)},"rows":[{part}]}}'.encode()
        names = [name for (name,) in connection.execute(picture_query)]
    for name in names:
        try:
            yield f"pictures/{name}.jpg", pictures.path(name).read_bytes()
        except OSError:
            # It gave way to a full card meanwhile, or the card is failing. The rest is worth all the more.
            on_missing(name)


def _parts(rows: sqlite3.Cursor) -> Iterator[str]:
    encoder = json.JSONEncoder(separators=(",", ":"), default=lambda blob: {"base64": base64.b64encode(blob).decode()})
    lines: list[str] = []
    size = 0
    for row in rows:
        lines.append(encoder.encode(tuple(row)))
        size += len(lines[-1])
        if size >= _PART_BYTES:
            yield ",\n".join(lines)
            lines, size = [], 0
    if lines:
        yield ",\n".join(lines)
