"""Signed results. They are only ever added: a correction is a later result that says why."""

import json
import sqlite3
from dataclasses import asdict, dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Self, TypeVar

from pydantic import TypeAdapter

from smearbox.exam.density import Density
from smearbox.exam.film_quality import FilmQuality
from smearbox.exam.film_signs import FilmFault
from smearbox.exam.findings import Finding
from smearbox.exam.result import Gametocytes, HandCount, Method, Outcome, Result, Species
from smearbox.exam.terms import Film, LifeStage
from smearbox.records.examinations import local_time


@dataclass(frozen=True)
class ChangedDetail:
    """One of a patient's details, or `examined_at`, as it was before and after a change."""

    name: str
    before: str | float | None
    after: str | float | None


@dataclass(frozen=True)
class Correction:
    """Who corrected a patient's details after signing, and when. That does not make them the slide's reader."""

    by: str
    at: datetime


_DENSITY = TypeAdapter(Density)
_Term = TypeVar("_Term", bound=StrEnum)


@dataclass(frozen=True)
class SignedResult:
    """A result as it was reported.

    `box_finding` and `box_per_ul` are what the box itself had made of the films, if it read any.
    `provisional_density` is the box's count of the thin film so far, which gives an urgent result its alert.
    `models` has the hash of the model that read each film. `limit_checked` says whether the thick film's sensitivity
    had been checked on the clinic's own parasites, and `film_quality` is that film's.
    """

    result: Result
    reader: str
    signed_at: datetime
    density: Density | None = None
    detection_limit_per_ul: float | None = None
    box_finding: Finding | None = None
    box_per_ul: float | None = None
    standard_fields: float = 0.0
    amendment: str = ""
    provisional_density: Density | None = None
    changed_details: tuple[ChangedDetail, ...] = ()
    correction: Correction | None = None
    models: dict[Film, str] = field(default_factory=dict)
    limit_checked: bool | None = None
    film_quality: FilmQuality | None = None

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> Self:
        result = Result(
            outcome=Outcome(row["outcome"]),
            method=Method(row["method"]),
            film=Film(row["film"]),
            species=listed(Species, row["species"]),
            stages=listed(LifeStage, row["stages"]),
            gametocytes=Gametocytes(row["gametocytes"]),
            hand_count=None if row["hand_cells"] is None else HandCount(row["hand_parasites"], row["hand_cells"]),
            count_pending=bool(row["count_pending"]),
            reason=row["invalid_reason"],
        )
        return cls(
            result,
            row["reader"],
            datetime.fromisoformat(row["signed_at"]),
            _DENSITY.validate_json(row["density"]) if row["density"] else None,
            row["detection_limit_per_ul"],
            Finding(row["box_finding"]) if row["box_finding"] else None,
            row["box_per_ul"],
            row["standard_fields"],
            row["amendment"],
            _DENSITY.validate_json(row["provisional_density"]) if row["provisional_density"] else None,
            tuple(ChangedDetail(**change) for change in json.loads(row["changed_details"] or "[]")),
            Correction(row["corrected_by"], datetime.fromisoformat(row["corrected_at"]))
            if row["corrected_by"]
            else None,
            {Film(film): sha256 for film, sha256 in json.loads(row["models"] or "{}").items()},
            None if row["limit_checked"] is None else bool(row["limit_checked"]),
            _film_quality(row),
        )


def listed(kind: type[_Term], text: str) -> tuple[_Term, ...]:
    """The terms in a column that joins them by commas."""
    return tuple(kind(name) for name in text.split(",") if name)


def _film_quality(row: sqlite3.Row) -> FilmQuality | None:
    if row["film_faults"] is None:
        return None
    return FilmQuality(row["stain_strength"], listed(FilmFault, row["film_faults"]))


def add_result(connection: sqlite3.Connection, serial: int, signed: SignedResult) -> None:
    """Put a result in force. Unless its count is pending, that closes the examination."""
    result, hand = signed.result, signed.result.hand_count
    columns = {
        "examination_id": serial,
        "outcome": result.outcome,
        "method": result.method,
        "film": result.film,
        "species": ",".join(result.species),
        "stages": ",".join(result.stages),
        "gametocytes": result.gametocytes,
        "hand_parasites": hand and hand.parasites,
        "hand_cells": hand and hand.cells,
        "count_pending": result.count_pending,
        "invalid_reason": result.reason,
        "density": signed.density and _DENSITY.dump_json(signed.density).decode(),
        "detection_limit_per_ul": signed.detection_limit_per_ul,
        "box_finding": signed.box_finding,
        "box_per_ul": signed.box_per_ul,
        "standard_fields": signed.standard_fields,
        "reader": signed.reader,
        "signed_at": local_time(signed.signed_at),
        "amendment": signed.amendment,
        "provisional_density": signed.provisional_density and _DENSITY.dump_json(signed.provisional_density).decode(),
        "changed_details": json.dumps([asdict(change) for change in signed.changed_details]),
        "corrected_by": signed.correction and signed.correction.by,
        "corrected_at": signed.correction and local_time(signed.correction.at),
        "models": json.dumps(signed.models),
        "limit_checked": signed.limit_checked,
        "stain_strength": signed.film_quality and signed.film_quality.stain_strength,
        "film_faults": signed.film_quality and ",".join(signed.film_quality.faults),
    }
    names, values = ", ".join(columns), ", ".join(f":{name}" for name in columns)
    result_id = connection.execute(f"INSERT INTO results ({names}) VALUES ({values})", columns).lastrowid
    connection.execute(
        "UPDATE examinations SET result_id = ?, open = ?, examined_at = coalesce(examined_at, ?) WHERE id = ?",
        (result_id, result.count_pending, columns["signed_at"], serial),
    )
    if not result.count_pending:
        connection.execute("UPDATE slides SET on_stage = 0 WHERE examination_id = ?", (serial,))
        connection.execute(
            """DELETE FROM traces WHERE field_id IN
               (SELECT fields.id FROM fields JOIN slides ON slides.id = slide_id WHERE examination_id = ?)""",
            (serial,),
        )


def results_of(connection: sqlite3.Connection, serial: int) -> list[SignedResult]:
    """An examination's results, oldest first, so the last is in force."""
    rows = connection.execute("SELECT * FROM results WHERE examination_id = ? ORDER BY id", (serial,))
    return [SignedResult.from_row(row) for row in rows]


def readers_of(connection: sqlite3.Connection, serial: int) -> set[str]:
    """Everybody who started an examination, decided on its suspects, pasted an opinion, or signed or amended it."""
    rows = connection.execute(
        """SELECT reader FROM examinations WHERE id = :serial
           UNION SELECT reader FROM results WHERE examination_id = :serial
           UNION SELECT opinions.reader FROM slides
               JOIN opinion_requests ON slide_id = slides.id JOIN opinions ON request_id = opinion_requests.id
               WHERE examination_id = :serial
           UNION SELECT suspects.reader FROM slides
               JOIN fields ON slide_id = slides.id JOIN suspects ON field_id = fields.id
               WHERE examination_id = :serial AND suspects.reader IS NOT NULL""",
        {"serial": serial},
    )
    return {reader for (reader,) in rows}
