"""The grades and agreement tables, from which a clinic learns how far to trust each reader and its box."""

import sqlite3
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass

from smearbox.exam.agreement import Agreement, Call, Comparison, compare, tabulate
from smearbox.exam.competence import ControlSlide, Grade, GradedRead, Skill, grade, points
from smearbox.exam.findings import Finding
from smearbox.exam.second_reads import outcome_call
from smearbox.records.blinding import hidden_from
from smearbox.records.controls import ControlReading, control_readings, skipped_slides, unanswered_slides
from smearbox.records.register import latest_read_both_ways
from smearbox.records.results import SignedResult
from smearbox.records.second_reads import SecondRead, samples_of
from smearbox.records.totals import Month
from smearbox.translations import N_

MONTHS, LATEST_RESULTS = 12, 200
SKILLS = {Skill.DETECTION: N_("Detection"), Skill.SPECIES: N_("Species"), Skill.COUNTING: N_("Counting")}


@dataclass(frozen=True)
class Answer:
    """What was said of a known slide, in the examination `serial`. One that was left unread has no decision."""

    slide_id: int
    slide: ControlSlide
    call: Call
    serial: int | None = None


@dataclass(frozen=True)
class Standing:
    """How one reader, or the box, did on known slides, and against the second reads of patients' slides.

    `misses` lost points, or came to no decision.
    `disputed` has each second read that differs, beside what this reader or the box had said.
    """

    grade: Grade
    misses: list[Answer]
    second_reads: Agreement
    disputed: list[tuple[SecondRead, Call]]


@dataclass(frozen=True)
class QualityReport:
    """The twelve months up to one. `by_pair` is keyed by the first and the second reader."""

    readers: dict[str, Standing]
    box: Standing
    between_readers: Agreement
    by_pair: dict[tuple[str, str], Agreement]
    invalid_second_reads: list[SecondRead]
    box_against_signer: Agreement


def quality_report(connection: sqlite3.Connection, until: Month, *, reader: str | None = None) -> QualityReport:
    """For a `reader`, it leaves out whatever would give a hidden result or answer away."""
    since = until.plus(1 - MONTHS)
    hidden = hidden_from(connection, reader) if reader else {}
    unanswered = unanswered_slides(connection, reader) if reader else {}
    samples = [read for read in samples_of(connection, since, until) if read.examination.serial not in hidden]
    pairs: defaultdict[tuple[str, str], list[tuple[Call, Call]]] = defaultdict(list)
    for read in samples:
        if read.second:
            pairs[read.first.reader, read.second.reader].append((signed_call(read.first), read.second.call))
    controls, skipped = control_readings(connection, since, until), skipped_slides(connection, since, until)
    names = {reading.signed.reader for reading in controls} | {first for first, _ in pairs}
    readers = {
        name: _standing(
            [_answer(reading, signed_call(reading.signed)) for reading in controls if reading.signed.reader == name]
            + [Answer(slide_id, slide, Call(None)) for slide_id, slide in skipped.get(name, {}).items()],
            [(read, signed_call(read.first)) for read in samples if read.first.reader == name],
            unanswered,
        )
        for name in sorted(names, key=str.casefold)
    }
    box = _standing(
        [_answer(reading, box_call(reading.signed)) for reading in controls if reading.signed.box_finding],
        [(read, box_call(read.first)) for read in samples if read.first.box_finding],
        unanswered,
        box=True,
    )
    both_ways = latest_read_both_ways(connection, limit=LATEST_RESULTS, without=hidden)
    return QualityReport(
        readers,
        box,
        between_readers=tabulate(pair for calls in pairs.values() for pair in calls),
        by_pair={names: tabulate(calls) for names, calls in sorted(pairs.items())},
        invalid_second_reads=[read for read in samples if read.second and read.second.call.positive is None],
        box_against_signer=tabulate((box_call(signed), _eye_call(signed)) for signed in both_ways),
    )


def signed_call(signed: SignedResult) -> Call:
    return outcome_call(signed.result.outcome, signed.result.species, signed.density.per_ul if signed.density else None)


def box_call(signed: SignedResult) -> Call:
    decisions: dict[Finding | None, bool] = {Finding.POSITIVE: True, Finding.NONE_SEEN: False}
    return Call(decisions.get(signed.box_finding), per_ul=signed.box_per_ul)


def _eye_call(signed: SignedResult) -> Call:
    """The reader's own call. Without a hand count it has no density, as the signed one is the box's own."""
    return signed_call(signed) if signed.result.hand_count else outcome_call(signed.result.outcome, (), None)


def _answer(reading: ControlReading, call: Call) -> Answer:
    return Answer(reading.slide_id, reading.slide, call, reading.serial)


def _standing(
    answers: Sequence[Answer],
    samples: Sequence[tuple[SecondRead, Call]],
    unanswered: Container[int],
    *,
    box: bool = False,
) -> Standing:
    reads = [GradedRead(each.slide_id, each.call, each.slide.call) for each in answers]
    misses = [
        each
        for each in answers
        if each.slide_id not in unanswered and min(points(each.call, each.slide.call, box=box).values(), default=0) < 1
    ]
    twice_read = [(read, call, read.second.call) for read, call in samples if read.second]
    disputed = [
        (read, call)
        for read, call, second in twice_read
        if compare(call, second) not in (Comparison.AGREE, Comparison.NOT_COMPARED)
    ]
    return Standing(grade(reads, box=box), misses, tabulate((call, second) for _, call, second in twice_read), disputed)
