"""The small file in which a box reports one month to its district. It holds no patient code and no serial number."""

import hashlib
import json
import sqlite3
import sys
from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, NaiveDatetime, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from smearbox.errors import TranslatableError
from smearbox.exam.agreement import Agreement
from smearbox.exam.competence import Grade, Skill
from smearbox.exam.film_signs import FilmFault
from smearbox.exam.result import Species
from smearbox.records.dhis2 import Dhis2Settings
from smearbox.records.identity import MonthHistory
from smearbox.records.totals import Month, MonthSummary, boxes_of_month, month_totals
from smearbox.reports.dhis2 import data_values, obstacles, unplaced_groups
from smearbox.reports.grades import Standing
from smearbox.translations import N_

FORMAT, VERSION = "smearbox-month", 1
LARGEST_MONTH_FILE_BYTES = 2**20

_Count = Annotated[int, Field(ge=0, le=10**7)]
# A district's files repeat the same few names thousands of times, and all are held at once.
_Text = Annotated[str, Field(max_length=200), AfterValidator(sys.intern)]
_Uid = Annotated[str, Field(pattern=r"^([A-Za-z][A-Za-z0-9]{10})?$"), AfterValidator(sys.intern)]
_CONFIG = ConfigDict(allow_inf_nan=False)


class MonthFileError(TranslatableError):
    """A file that is not a box's month, or no longer is."""


@dataclass(frozen=True, slots=True, config=_CONFIG)
class FilmSummary:
    """The month's measured `slides`, how many had each fault, and their median stain, where ordinary film is 1."""

    slides: Annotated[_Count, Field(gt=0)]
    faults: dict[FilmFault, _Count]
    stain_strength: Annotated[float, Field(ge=0, le=100)] | None

    @classmethod
    def of(cls, films: MonthSummary) -> Self | None:
        return cls(films.slides, dict(films.faults), films.stain_strength) if films.slides else None


@dataclass(frozen=True, slots=True, config=_CONFIG)
class BoxTotals:
    """The month's examinations that one box gave their serial numbers. After a restore, a spare holds two boxes'.

    `dhis2` has each figure's element, combination and value, and `not_in_dhis2` counts the tests that it leaves out.
    """

    box: _Text
    signed: _Count
    tested: _Count
    positive: _Count
    invalid: _Count
    species: dict[Species, _Count]
    dhis2: tuple[tuple[_Uid, _Uid, _Count | None], ...]
    not_in_dhis2: _Count

    def __post_init__(self) -> None:
        if not self.positive <= self.tested <= self.signed:
            raise ValueError("there are more positives than tests")


@dataclass(frozen=True, slots=True, config=_CONFIG)
class Trust:
    """The grade of a reader or a box on known slides, and its agreement with second reads, over twelve months."""

    grade: Grade
    second_reads: Agreement

    @classmethod
    def of(cls, standing: Standing) -> Self:
        return cls(standing.grade, standing.second_reads)

    def __post_init__(self) -> None:
        scores = self.grade.scores
        possible = all(0 <= each.points <= each.readings >= each.slides >= 0 for each in scores.values())
        if not possible or Skill.DETECTION not in scores or min(vars(self.second_reads).values()) < 0:
            raise ValueError("a score is impossible")


@dataclass(frozen=True, slots=True, config=_CONFIG)
class BoxCondition:
    """The box as it was when the file was saved. `health` is "ok" or a fault's code, for each part."""

    release: _Text
    models: dict[_Text, _Text]
    health: dict[_Text, _Text]
    last_backup: NaiveDatetime | None


@dataclass(frozen=True, slots=True, kw_only=True, config=_CONFIG)
class MonthFile:
    """`sequence` rises with each file that the box saves, so the later of two is known whatever its clock said.

    Release 0.2.0 wrote no `history`.
    """

    box: _Text
    former_boxes: tuple[_Text, ...]
    clinic: _Text
    month: Annotated[_Text, AfterValidator(lambda text: str(Month.parse(text)))]
    saved_at: NaiveDatetime
    sequence: Annotated[int, Field(ge=0)]
    org_unit: _Uid
    attribute: _Uid
    totals: tuple[BoxTotals, ...]
    readers: dict[_Text, Trust]
    box_trust: Trust
    film: FilmSummary | None
    condition: BoxCondition
    history: MonthHistory | None = None


_MONTH_FILE = TypeAdapter(MonthFile)


def totals_by_box(
    connection: sqlite3.Connection, month: Month, settings: Dhis2Settings, boxes: Iterable[str]
) -> tuple[BoxTotals, ...]:
    """Those of `boxes` are among them even with no tests, so that they still replace the figures of an earlier file."""
    sendable = not obstacles(settings)
    parts = []
    for box in sorted({*boxes, *boxes_of_month(connection, month)}):
        totals = month_totals(connection, month, settings.age_bands, box=box)
        unsent = unplaced_groups(totals, settings) if sendable else list(totals.tested)
        values = data_values(totals, settings) if sendable else ()
        parts.append(
            BoxTotals(
                box=box,
                signed=totals.tested.total() + totals.left_out.total(),
                tested=totals.tested.total(),
                positive=totals.positive.total(),
                invalid=totals.left_out["invalid"],
                species=dict(totals.species),
                dhis2=tuple((each.element, each.combination, each.value) for each in values),
                not_in_dhis2=sum(totals.tested[group] for group in unsent),
            )
        )
    return tuple(parts)


def write_month_file(file: MonthFile) -> bytes:
    report = _MONTH_FILE.dump_python(file, mode="json")
    return json.dumps({"format": FORMAT, "version": VERSION, "sha256": _checksum(report), "report": report}).encode()


def read_month_file(content: bytes) -> MonthFile:
    damaged = N_("This file is damaged, or was edited. Save it from the box again.")
    foreign = N_("This is not a box's monthly file.")
    try:
        document = json.loads(content) if len(content) <= LARGEST_MONTH_FILE_BYTES else None
    except (ValueError, RecursionError) as error:
        raise MonthFileError(damaged if not content or FORMAT.encode() in content else foreign) from error
    match document:
        case {"format": str(name), "version": int(version)} if name == FORMAT and version > VERSION:
            raise MonthFileError(N_("This file is from a later release. Update smearbox on this computer."))
        case {"format": str(name), **rest} if name == FORMAT:
            try:
                if rest["sha256"] == _checksum(rest["report"]):
                    return _MONTH_FILE.validate_python(rest["report"])
            except (KeyError, ValidationError, RecursionError) as error:
                raise MonthFileError(damaged) from error
            raise MonthFileError(damaged)
    raise MonthFileError(foreign)


def _checksum(report: object) -> str:
    """The content's checksum, which spacing and line ends do not change. It finds accidents, and is no signature."""
    return hashlib.sha256(json.dumps(report, sort_keys=True).encode()).hexdigest()
