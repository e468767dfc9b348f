"""The register as CSV. It is for programs too, so it is not translated."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from smearbox.records.examinations import Examination
from smearbox.records.register import Entry
from smearbox.records.results import SignedResult

REGISTER_COLUMNS = (
    *("serial", "examined_at", "patient_code", "age_years", "sex", "purpose", "film", "result", "species", "stages"),
    *("gametocytes", "parasites_counted", "cells_counted", "cells_per_ul", "density_per_ul", "density_low_per_ul"),
    *("density_high_per_ul", "density_is", "percent_infected", "detection_limit_per_ul", "invalid_reason", "method"),
    *("reader", "signed_at", "amendment", "box", "box_finding", "box_density_per_ul", "thick_model", "thin_model"),
    "minutes",
)
# A spreadsheet that is set to French or Portuguese also starts a cell after a semicolon.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@])""")


def register_csv(entries: Iterable[Entry]) -> Iterator[str]:
    """The lines for these signed examinations. One that is hidden from the reader has no result but "hidden"."""
    # Without the byte-order mark, Excel garbles accents.
    yield "\ufeff" + csv_line(REGISTER_COLUMNS)
    for entry in entries:
        cells = _examination_cells(entry.examination) | {"result": "hidden"}
        if entry.signed:
            cells |= _result_cells(entry.signed) | _box_cells(entry.examination, entry.signed)
        yield csv_line(cells.get(column) for column in REGISTER_COLUMNS)


def _examination_cells(examination: Examination) -> dict[str, object]:
    patient = examination.patient
    return {
        "serial": examination.serial,
        "box": examination.box,
        "examined_at": examination.examined_at,
        "patient_code": patient.patient_code,
        "age_years": None if patient.age_years is None else f"{patient.age_years:g}",
        "sex": patient.sex,
        "purpose": "simulated" if examination.simulated else patient.purpose,
    }


def _result_cells(signed: SignedResult) -> dict[str, object]:
    result, density = signed.result, signed.density
    cells: dict[str, object] = {
        "film": result.film,
        "result": result.outcome,
        "species": " ".join(result.species),
        "stages": " ".join(result.stages),
        "gametocytes": result.gametocytes,
        "density_is": "pending" if result.count_pending else None,
        "detection_limit_per_ul": signed.detection_limit_per_ul and round(signed.detection_limit_per_ul),
        "invalid_reason": result.reason,
        "method": result.method,
        "reader": signed.reader,
        "signed_at": signed.signed_at,
        "amendment": signed.amendment,
    }
    if counted := density or result.hand_count:
        cells |= {"parasites_counted": round(counted.parasites), "cells_counted": round(counted.cells)}
    if density:
        cells |= {
            "cells_per_ul": round(density.cells_per_ul),
            "density_per_ul": round(density.per_ul),
            "density_low_per_ul": round(density.low_per_ul),
            "density_high_per_ul": round(density.high_per_ul),
            "density_is": "at-least" if density.at_least else "counted",
            "percent_infected": density.percent and round(density.percent, 3),
        }
    return cells


def _box_cells(examination: Examination, signed: SignedResult) -> dict[str, object]:
    cells: dict[str, object] = {f"{film}_model": sha256 for film, sha256 in signed.models.items()}
    cells |= {"box_finding": signed.box_finding, "box_density_per_ul": signed.box_per_ul and round(signed.box_per_ul)}
    # An amendment may come days later, and a slide that the box did not read was not begun on it.
    if examination.examined_at and signed.box_finding and not signed.amendment:
        minutes = (signed.signed_at.replace(tzinfo=None) - examination.examined_at).total_seconds() / 60
        cells["minutes"] = round(minutes, 1) if minutes > 0 else None
    return cells


def csv_line(cells: Iterable[object]) -> str:
    """An apostrophe keeps a spreadsheet from running a user's text as a formula."""
    line = io.StringIO()
    csv.writer(line).writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue()


@lru_cache(maxsize=256)
def _as_text(cell: str) -> str:
    return _FORMULA.sub(r"\1'", cell)
