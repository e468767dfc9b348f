"""Join a study's two sheets by their codes, and account for every slide."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from smearbox.exam.accuracy import Counts, Findings, Reading, Roc, counts, findings, roc
from smearbox.exam.agreement import Call, Comparison, compare
from smearbox.exam.result import Method
from smearbox.records.codes import canonical_code
from smearbox.reports.study.headings import SheetError, Source, Test
from smearbox.reports.study.sheets import Row, Sheet


class Fate(StrEnum):
    """What became of a slide in one comparison. The first that applies holds."""

    NO_CODE = "no-code"
    CONFLICTING = "conflicting-rows"
    NO_REFERENCE = "no-reference"
    NO_RESULT = "no-result"
    NO_DECISION = "no-decision"
    COMPARED = "compared"


_Answer = Reading | Fate | None


class Slide(NamedTuple):
    """The rows that have one code, in each sheet."""

    code: str
    results: list[Row]
    references: list[Row]


class Outcome(NamedTuple):
    """One slide in one comparison."""

    fate: Fate
    reading: Reading | None
    known: Call | None


@dataclass(frozen=True)
class Pairing:
    """One source of results against one reference. `outcomes` are in the order of the study's slides.

    An unreviewed estimate has no `findings`, and nothing else has a `roc`.
    """

    source: Source
    reference: Source
    outcomes: Sequence[Outcome]
    flow: Counter[Fate]
    counts: Counts
    findings: Findings | None
    roc: Roc | None

    @cached_property
    def verdicts(self) -> list[str]:
        """Why each slide was not compared, or else its gravest difference."""
        different = {id(outcome): outcome for outcome in self.outcomes}
        words = {key: _verdict(outcome) for key, outcome in different.items()}
        return [words[id(outcome)] for outcome in self.outcomes]


@dataclass(frozen=True)
class Minutes:
    median: float
    lower_quartile: float
    upper_quartile: float
    slides: int


@dataclass(frozen=True)
class Study:
    """`pairings` has a list for each reference. `models` has, for each column of them, the slides that each read.

    `methods` counts how a register's results were reached.
    """

    results: Sheet
    references: Sheet
    slides: Sequence[Slide]
    pairings: Sequence[Sequence[Pairing]]
    minutes: Minutes | None
    models: dict[str, Counter[str]]
    simulated: int
    methods: dict[Method, int]
    repeated: Sequence[Slide]

    @property
    def changed_models(self) -> dict[str, Counter[str]]:
        return {heading: models for heading, models in self.models.items() if len(models) > 1}


def evaluate(results: Sheet, references: Sheet) -> Study:
    if any(source.test is Test.ESTIMATE for source in references.sources):
        raise SheetError(f"{references.name} holds unreviewed estimates, which are no reference. Give it first.")
    slides = _join(results, references)
    matched = [slide.results[0] for slide in slides if slide.results and slide.references]
    if not matched:
        examples = (", ".join(f"“{row.code}”" for row in sheet.rows[:3]) for sheet in (results, references))
        raise SheetError("No code is in both sheets. The results have {}, and the reference has {}.".format(*examples))
    read = [_answers([slide.results for slide in slides], at) for at in range(len(results.sources))]
    known = [_answers([slide.references for slide in slides], at) for at in range(len(references.sources))]
    return Study(
        results,
        references,
        slides,
        [
            [
                _pairing(slides, source, each, reference, truth)
                for source, each in zip(results.sources, read, strict=True)
            ]
            for reference, truth in zip(references.sources, known, strict=True)
        ],
        _minutes([row.minutes for row in matched if row.minutes]),
        {
            heading: Counter(row.models[at] for row in matched if row.models[at])
            for at, heading in enumerate(results.model_headings)
        },
        sum(row.simulated for row in matched),
        {each: sum(row.method == each for row in matched) for each in Method} if results.is_register else {},
        [slide for slide in slides if len(slide.results) > 1 or len(slide.references) > 1],
    )


def _join(results: Sheet, references: Sheet) -> list[Slide]:
    slides: dict[object, Slide] = {}
    keys = {code: canonical_code(code) for code in {row.code for sheet in (results, references) for row in sheet.rows}}
    for sheet in (results, references):
        for row in sheet.rows:
            key = keys[row.code] if row.code else object()
            slide = slides.get(key) or slides.setdefault(key, Slide(row.code, [], []))
            (slide.results if sheet is results else slide.references).append(row)
    return list(slides.values())


def _answers(rows_by_slide: Sequence[Sequence[Row]], at: int) -> list[_Answer]:
    """What one source says of each slide. Rows that repeat an answer count once, and none wins over another."""
    answers: list[_Answer] = []
    for rows in rows_by_slide:
        if len(rows) == 1:
            answers.append(rows[0].readings[at])
        else:
            said = {reading.call: reading for row in rows if (reading := row.readings[at])}
            answers.append(Fate.CONFLICTING if len(said) > 1 else next(iter(said.values()), None))
    return answers


def _pairing(
    slides: Sequence[Slide],
    source: Source,
    read: Sequence[_Answer],
    reference: Source,
    truth: Sequence[_Answer],
) -> Pairing:
    unreviewed = source.test is Test.ESTIMATE
    # Slides whose cells are the same share their readings, so most of a large study has a few outcomes.
    seen: dict[tuple[bool, int, int], Outcome] = {}
    outcomes = []
    for slide, answer, true in zip(slides, read, truth, strict=True):
        key = (not slide.code, id(answer), id(true))
        outcomes.append(seen.get(key) or seen.setdefault(key, _outcome(slide, answer, true, unreviewed=unreviewed)))
    paired = (Fate.COMPARED, Fate.NO_DECISION)
    pairs = [(reading, known) for fate, reading, known in outcomes if fate in paired and reading and known]
    names_species = any(reading.call.species for reading, _ in pairs)
    return Pairing(
        source,
        reference,
        outcomes,
        Counter(outcome.fate for outcome in outcomes),
        counts(pairs),
        None if unreviewed else findings(pairs, names_species=names_species),
        roc((each.call.per_ul or 0, bool(known.positive)) for each, known in pairs) if unreviewed else None,
    )


def _outcome(slide: Slide, answer: _Answer, true: _Answer, *, unreviewed: bool) -> Outcome:
    reading = answer if isinstance(answer, Reading) else None
    known = true.call if isinstance(true, Reading) else None
    if not slide.code:
        fate = Fate.NO_CODE
    elif (answer and not reading) or (true and not known):
        fate = Fate.CONFLICTING
    elif known is None or known.positive is None:
        fate = Fate.NO_REFERENCE
    elif reading is None:
        fate = Fate.NO_RESULT
    else:
        fate = Fate.NO_DECISION if reading.call.positive is None and not unreviewed else Fate.COMPARED
    return Outcome(fate, reading, known)


def _verdict(outcome: Outcome) -> str:
    fate, reading, known = outcome
    if fate is not Fate.COMPARED or not reading or not known:
        return fate
    if reading.call.positive is None:
        return "unreviewed"
    comparison = compare(reading.call, known)
    return (
        ("false-negative" if known.positive else "false-positive") if comparison is Comparison.DISAGREE else comparison
    )


def _minutes(times: Sequence[float]) -> Minutes | None:
    if len(times) < 2:
        return None
    lower, median, upper = statistics.quantiles(times, method="inclusive")
    return Minutes(median, lower, upper, len(times))
