"""The register: every examination with its result in force, found by patient code and date."""

import json
import sqlite3
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from datetime import date

from smearbox.records.blinding import hidden_from
from smearbox.records.codes import canonical_code, code_key, code_words
from smearbox.records.database import Database
from smearbox.records.examinations import Examination
from smearbox.records.results import SignedResult

# The index holds every run of three characters.
_SHORTEST_FRAGMENT = 3
_IN_PERIOD = "examined_at BETWEEN :since AND :until"
_SHOWN = "(:simulated OR NOT simulated)"


@dataclass(frozen=True)
class Entry:
    """`signed` is None while the examination is not signed, and while its result is `hidden` from the reader."""

    examination: Examination
    signed: SignedResult | None
    hidden: bool = False


@dataclass(frozen=True)
class Search:
    """What `reader` looks for. Both days are included, and simulated slides are left out unless asked for."""

    code: str = ""
    since: date | None = None
    until: date | None = None
    simulated: bool = False
    reader: str = ""


def find_entries(database: Database, search: Search, *, limit: int, offset: int = 0) -> list[Entry]:
    """The same code first, then codes with its words and numbers, then codes that contain it. Each newest first."""
    with database.read() as connection:
        found: dict[int, sqlite3.Row] = {}
        for query in _queries(search):
            if len(found) < offset + limit:
                for row in connection.execute(f"{query} LIMIT :limit", _terms(search) | {"limit": offset + limit}):
                    found.setdefault(row["id"], row)
        rows = list(found.values())[: offset + limit]
        hidden = hidden_from(connection, search.reader)
        return [_entry(connection, row, hidden) for row in rows[offset:]]


def signed_entries(database: Database, search: Search) -> Iterator[Entry]:
    """Every signed examination of the search's period, in the order in which they were examined."""
    query = f"SELECT * FROM examinations WHERE {_IN_PERIOD} AND {_SHOWN} AND result_id ORDER BY examined_at"
    with database.read() as connection:
        hidden = hidden_from(connection, search.reader)
        for row in connection.execute(query, _terms(search)):
            yield _entry(connection, row, hidden)


def latest_read_both_ways(
    connection: sqlite3.Connection, *, limit: int, without: Iterable[int] = ()
) -> list[SignedResult]:
    """Results in force of real slides that the box read, and the reader's eye too, `without` these serials."""
    rows = connection.execute(
        """SELECT results.* FROM results CROSS JOIN examinations ON examinations.id = examination_id
           WHERE box_finding IS NOT NULL AND method != 'box' AND result_id = results.id AND NOT simulated
               AND examinations.id NOT IN (SELECT value FROM json_each(?))
           ORDER BY results.id DESC LIMIT ?""",
        (json.dumps(list(without)), limit),
    )
    return [SignedResult.from_row(row) for row in rows]


def _queries(search: Search) -> list[str]:
    """Each walks an index in the order that it lists, and so stops when the page is full."""
    dated = search.since or search.until
    wanted = f"{_IN_PERIOD} AND {_SHOWN}" if dated else _SHOWN
    if not search.code:
        return [f"SELECT * FROM examinations WHERE {wanted} ORDER BY {'examined_at' if dated else 'id'} DESC"]
    serials = f"""AND matches.rowid BETWEEN
        (SELECT coalesce(min(+id), 0) FROM examinations WHERE {_IN_PERIOD}) AND
        (SELECT coalesce(max(+id), 0) FROM examinations WHERE {_IN_PERIOD})"""

    def matching(index: str, condition: str) -> str:
        return f"""SELECT examinations.* FROM {index} AS matches CROSS JOIN examinations ON id = matches.rowid
            WHERE {condition} AND {wanted} {serials if search.since and search.until else ""}
            ORDER BY matches.rowid DESC"""

    by_code = "SELECT * FROM examinations INDEXED BY examinations_by_code"
    queries, key = [f"{by_code} WHERE {wanted} AND canonical = :code ORDER BY id DESC"], code_key(search.code)
    # Words leave out such signs as % and +, which a search that has them asks for.
    if key.isalnum():
        queries.append(matching("code_phrases", "words MATCH :words"))
    if key:
        indexed = len(key) >= _SHORTEST_FRAGMENT
        queries.append(matching("code_fragments", "key MATCH :fragment" if indexed else "instr(key, :key)"))
    return queries


def _terms(search: Search) -> dict[str, object]:
    return {
        "code": canonical_code(search.code),
        "key": code_key(search.code),
        "fragment": '"' + code_key(search.code).replace('"', '""') + '"',
        "words": f'"{code_words(search.code)}"',
        "since": f"{search.since or date.min}",
        "until": f"{search.until or date.max}T24",
        "simulated": search.simulated,
    }


def _entry(connection: sqlite3.Connection, row: sqlite3.Row, hidden: Container[int]) -> Entry:
    if row["id"] in hidden:
        return Entry(Examination.from_row(row), None, hidden=True)
    result = connection.execute("SELECT * FROM results WHERE id = ?", (row["result_id"],)).fetchone()
    return Entry(Examination.from_row(row), SignedResult.from_row(result) if result else None)
