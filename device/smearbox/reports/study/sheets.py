"""Read a study's sheet: a register's export, a `scan` table, or codes and results as the study keeps them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from smearbox.exam.accuracy import Reading
from smearbox.exam.agreement import Call
from smearbox.exam.competence import HIGHEST_PER_UL
from smearbox.exam.spellings import SpellingError, is_missing, plain_cell, written_call
from smearbox.reports.study.headings import (
    CODE,
    DETAILS,
    Holds,
    SheetError,
    Source,
    Test,
    columns_of,
    detail,
    is_code,
    is_heading,
    sources_in,
)
from smearbox.tables import Limits, TableRow, plain_word, read_named_table

LIMITS = Limits(rows=250_000, size_bytes=64 * 2**20)

_UNIT = re.compile(r"\s*(p|parasites?|parasitas?)?\s*(/|per |par |por )\s*([uµ\u03bc]l|mm[3³])$", re.IGNORECASE)
# A bound or a grade in crosses says that there are parasites, and not how many.
_UNCOUNTED = re.compile(r"[<>≤≥]=?\s*[\d .,]+|\++|tntc")
_NO_NUMBER = re.compile(r"-|none|nil|nd")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_DECIMALS = re.compile(r"\d+([.,])(\d\d?|\d{4,})|(0|\d{4,})([.,])\d{3}")


class Row(NamedTuple):
    """`readings` has one for each of the sheet's sources, and None where that has no result."""

    number: int
    code: str
    readings: tuple[Reading | None, ...]
    minutes: float | None
    models: tuple[str, ...]
    simulated: bool
    method: str


@dataclass(frozen=True)
class Sheet:
    name: str
    sources: Sequence[Source]
    rows: Sequence[Row]
    model_headings: Sequence[str]
    unread_headings: Sequence[str]

    @property
    def is_register(self) -> bool:
        return any(source.is_box_finding for source in self.sources)


def read_sheet(name: str, content: bytes, chosen: str = "") -> Sheet:
    """`chosen` is the heading of the test that is to lead. Raises TableError or SheetError, which name the cause."""
    table = read_named_table(content, partial(columns_of, chosen=chosen), [CODE], LIMITS)
    headings = [column for column in table.columns if column != CODE]
    if other := next(filter(is_code, headings), None):
        raise SheetError(f"Both “{other}” and an earlier column could hold the codes. Head the right one “code”.")
    if not (sources := sources_in(headings, chosen)):
        unknown = "".join(f" “{heading}” is not known." for heading in table.other_headings[:10])
        raise SheetError(f"No column holds results. Head it result, microscopy, PCR or RDT.{unknown}")
    details = {kind: [each for each in headings if detail(each) == kind] for kind in DETAILS}
    readings = zip(*(_readings(table.rows, source) for source in sources), strict=True)
    minutes = _numbers(table.rows, next(iter(details["minutes"]), None))
    rows = [
        Row(
            row.number,
            row.code(CODE).removeprefix("'"),
            each,
            minutes.get(row[details["minutes"][0]]) if minutes else None,
            tuple(map(row.__getitem__, details["model"])),
            "simulated" in map(row.__getitem__, details["purpose"]),
            row[details["method"][0]].lower() if details["method"] else "",
        )
        for row, each in zip(table.rows, readings, strict=True)
        # With neither a code nor a result, it is a row of units or a rule.
        if any(each) or plain_word(row[CODE])
    ]
    if not any(row.code for row in rows):
        raise SheetError("The column of codes is empty.")
    used = {heading for source in sources for heading in source.columns.values()}
    unread = [*table.other_headings, *(each for each in headings if each not in used and not detail(each))]
    return Sheet(name, sources, rows, details["model"], unread)


def _readings(rows: Sequence[TableRow], source: Source) -> list[Reading | None]:
    if heading := source.columns.get(Holds.RESULT):
        _refuse_two_negatives(rows, heading)
    numbers: dict[str, float | None] = {}
    for holds in (Holds.DENSITY, Holds.LOW, Holds.HIGH, Holds.LIMIT):
        numbers |= _numbers(rows, source.columns.get(holds))
    order = (Holds.RESULT, Holds.SPECIES, Holds.DENSITY, Holds.LOW, Holds.HIGH, Holds.LIMIT)
    cells = zip(*(_cells(rows, source.columns.get(holds)) for holds in order), strict=True)
    known: dict[tuple[str, ...], Reading | None] = {}
    readings = []
    for row, texts in zip(rows, cells, strict=True):
        if texts not in known:
            try:
                known[texts] = _reading(source, texts, numbers)
            except (SpellingError, SheetError) as error:
                raise SheetError(f"Row {row.number}, {source.name}: {_explained(error, texts[0])}") from error
        readings.append(known[texts])
    return readings


def _explained(error: SpellingError | SheetError, result: str) -> str:
    if isinstance(error, SheetError):
        return str(error)
    if is_heading(result):
        return f"“{result}” is a heading. Put the headings in one row, as in “Microscopy” and “Microscopy density”."
    return f"{error} Leave the cell empty where there is no result."


def _reading(source: Source, texts: Sequence[str], numbers: Mapping[str, float | None]) -> Reading | None:
    result, species, density = texts[:3]
    per_ul, low, high, limit = map(numbers.get, texts[2:])
    interval = None if low is None or high is None else (low, high)
    if source.test is Test.ESTIMATE:
        return None if per_ul is None else Reading(Call(None, per_ul=per_ul), interval)
    if per_ul and per_ul > HIGHEST_PER_UL:
        raise SheetError(f"{density} is more than 5 million parasites per µL.")
    call = written_call(result, species)
    has_parasites = bool(per_ul or (per_ul is None and _UNCOUNTED.fullmatch(plain_cell(density))))
    if call is None:
        # Beside an empty result, a 0 may only be what a formula makes of an unread slide.
        stands_alone = Holds.RESULT not in source.columns and density and per_ul == 0
        if not (has_parasites or stands_alone):
            return None
        call = Call(has_parasites)
    if call.positive is False and per_ul:
        raise SheetError(f"The result is negative, but “{source.columns[Holds.DENSITY]}” is {density}.")
    return Reading(Call(call.positive, call.species, per_ul) if call.positive and per_ul else call, interval, limit)


def _cells(rows: Sequence[TableRow], heading: str | None) -> list[str]:
    return [row.cells.get(heading, "") for row in rows] if heading else [""] * len(rows)


def _first_rows(rows: Sequence[TableRow], heading: str) -> dict[str, TableRow]:
    """Each different text of a column, with the first row that has it."""
    first: dict[str, TableRow] = {}
    for row in rows:
        first.setdefault(row.cells.get(heading, ""), row)
    return first


def _numbers(rows: Sequence[TableRow], heading: str | None) -> dict[str, float | None]:
    """What each text of a column comes to."""
    if not heading:
        return {}
    numbers: dict[str, float | None] = {}
    thousands, decimals = {}, {}
    for text, row in _first_rows(rows, heading).items():
        if text.isdecimal() and heading not in row.disguised:
            numbers[text] = float(text)
            continue
        plain, bare = plain_cell(text), _UNIT.sub("", text)
        if is_missing(text) or _NO_NUMBER.fullmatch(plain) or _UNCOUNTED.fullmatch(plain):
            numbers[text] = None
        elif plain in ("neg", "negative", "negatif", "negativo", "nmps"):
            numbers[text] = 0
        else:
            numbers[text] = TableRow(row.number, {heading: bare}).quantity(heading)
        if match := _THOUSANDS.fullmatch(bare):
            thousands[match[1]] = row
        elif match := _DECIMALS.fullmatch(bare):
            decimals[match[1] or match[4]] = row
    for mark in thousands.keys() & decimals.keys():
        raise SheetError(
            f"Row {thousands[mark].number}, {heading}: “{thousands[mark][heading]}” could be thousands or decimals, "
            f"as row {decimals[mark].number} has “{decimals[mark][heading]}”. "
            "Save the column with two decimals, and with no mark between thousands."
        )
    return numbers


def _refuse_two_negatives(rows: Sequence[TableRow], heading: str) -> None:
    """Where negatives are spelt out and no positive is a plus, a dash may as well mean that no test was done."""
    first = {plain_cell(text): row for text, row in _first_rows(rows, heading).items()}
    spelt = next((row for text, row in first.items() if text.startswith(("neg", "nmps", "0"))), None)
    if "-" in first and spelt and "+" not in first:
        raise SheetError(
            f"Row {first['-'].number}, {heading}: a dash could mean negative or not done, as row {spelt.number} has "
            f"“{spelt[heading]}”. Write that for a negative, and leave the cell empty for no result."
        )
