"""What a patient's report says, in the reader's language. The PDF and the printed page only lay it out."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Self

from flask_babel import format_decimal, gettext, ngettext

from smearbox.exam.thresholds import Thresholds
from smearbox.records.examinations import Examination, Purpose, Sex
from smearbox.records.results import ChangedDetail, SignedResult
from smearbox.reports import words

# As many as fit on one page with the rest.
CROPS = 6
_LATEST_CHANGES = 10


@dataclass(frozen=True, kw_only=True)
class Report:
    """`mark` says that this is no patient's result. `notes` stand under the headline."""

    title: str
    clinic: str
    mark: str
    patient_facts: list[tuple[str, str]]
    headline: str
    notes: list[str]
    result_facts: list[tuple[str, str]]
    shows_parasites: bool
    history: list[str]

    @classmethod
    def of(
        cls,
        examination: Examination,
        results: Sequence[SignedResult],
        *,
        clinic: str,
        thresholds: Thresholds,
        demo: bool,
    ) -> Self:
        """The report of the last of `results`, which are oldest first."""
        signed, lines = results[-1], history(results)
        notes = [*words.figures(signed), words.result_alert(signed, thresholds)]
        if any(each.amendment for each in results):
            notes.append(gettext("Amended: this replaces the earlier report."))
        if (earlier := len(lines) - _LATEST_CHANGES) > 0:
            lines[:earlier] = [
                ngettext(
                    "The register has %(num)d earlier amendment.",
                    "The register has %(num)d earlier amendments.",
                    earlier,
                )
            ]
        return cls(
            title=gettext("Malaria microscopy report"),
            clinic=clinic,
            mark=_mark(examination, demo=demo),
            patient_facts=words.patient_facts(examination),
            headline=" · ".join(filter(None, [words.headline(signed.result), words.species(signed.result)])),
            notes=[note for note in notes if note],
            result_facts=words.result_facts(signed),
            shows_parasites=signed.result.outcome.has_parasites,
            history=lines,
        )


def history(results: Sequence[SignedResult]) -> list[str]:
    """A line for each change to a result, oldest first: when, who, why, and what stood there before."""
    return [_change(former, later) for former, later in pairwise(results)]


def _mark(examination: Examination, *, demo: bool) -> str:
    if examination.simulated:
        return str(gettext("SIMULATED SLIDE: not a patient's result"))
    return str(gettext("DEMO: not a patient's result")) if demo else ""


def _change(former: SignedResult, later: SignedResult) -> str:
    before = words.summary(former, in_full=True)
    if correction := later.correction:
        line = gettext(
            "%(when)s, %(reader)s corrected the patient's details: %(why)s",
            when=words.moment(correction.at),
            reader=correction.by,
            why=later.amendment,
        )
        if before != words.summary(later, in_full=True):
            line += " " + gettext("(before: %(former)s)", former=before)
    else:
        line = gettext(
            "%(when)s, %(reader)s: %(why)s (before: %(former)s)",
            when=words.moment(later.signed_at),
            reader=later.reader,
            why=later.amendment or gettext("Count added"),
            former=before,
        )
    return " · ".join([line, *map(_changed_detail, later.changed_details)])


def _changed_detail(change: ChangedDetail) -> str:
    return str(
        gettext(
            "%(detail)s: was %(before)s, now %(after)s",
            detail=gettext(words.DETAILS[change.name]),
            before=detail_text(change.name, change.before),
            after=detail_text(change.name, change.after),
        )
    )


def detail_text(name: str, value: str | float | None) -> str:
    if value is None:
        return str(gettext("not recorded"))
    if not isinstance(value, str):
        return str(format_decimal(value))
    match name:
        case "sex":
            return str(gettext(words.SEXES[Sex(value)]))
        case "purpose":
            return str(gettext(words.PURPOSES[Purpose(value)]))
        case "examined_at":
            return words.moment(datetime.fromisoformat(value))
    return value
