"""Signed results. They are only ever added: a correction is a later result that says why."""

import sqlite3
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from pydantic import TypeAdapter

from smearbox.exam.density import Density
from smearbox.exam.findings import Finding
from smearbox.exam.result import Gametocytes, HandCount, Method, Outcome, Result, Species
from smearbox.exam.terms import Film, Stage
from smearbox.records.examinations import local_time

_DENSITY = TypeAdapter(Density)


@dataclass(frozen=True)
class SignedResult:
    """`box_finding` and `box_per_ul` are what the box itself had made of the films, if it read any."""

    result: Result
    reader: str
    signed_at: datetime
    density: Density | None = None
    detection_limit_per_ul: float | None = None
    box_finding: Finding | None = None
    box_per_ul: float | None = None
    standard_fields: float = 0.0
    amendment: str = ""

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> Self:
        result = Result(
            outcome=Outcome(row["outcome"]),
            method=Method(row["method"]),
            film=Film(row["film"]),
            species=tuple(Species(name) for name in row["species"].split(",") if name),
            stages=tuple(Stage(name) for name in row["stages"].split(",") if name),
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
        )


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
    """Oldest first, so the last is in force."""
    rows = connection.execute("SELECT * FROM results WHERE examination_id = ? ORDER BY id", (serial,))
    return [SignedResult.from_row(row) for row in rows]
