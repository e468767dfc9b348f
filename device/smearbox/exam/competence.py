"""Grade a reader as WHO does: on detection, species and counting, against slides whose result is known."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from smearbox.errors import FieldError
from smearbox.exam.agreement import Call, is_close
from smearbox.exam.intervals import Estimate, share
from smearbox.exam.result import Species
from smearbox.exam.spellings import SpellingError, written_call
from smearbox.translations import N_

LONGEST_CODE = 40
HIGHEST_PER_UL = 5_000_000
LOWEST_LEVEL = 4


class Skill(StrEnum):
    DETECTION = "detection"
    SPECIES = "species"
    COUNTING = "counting"


# The percentages that levels 1, 2 and 3 take, in WHO's Malaria Microscopy Quality Assurance Manual, version 2.
LEVEL_PERCENTS = {Skill.DETECTION: (90, 80, 70), Skill.SPECIES: (90, 80, 70), Skill.COUNTING: (50, 40, 30)}
# A level takes as many different slides as one proficiency round has.
FEWEST_SLIDES = {Skill.DETECTION: 10, Skill.SPECIES: 3, Skill.COUNTING: 3}


class ControlError(FieldError):
    """What was said of a control slide cannot be so."""


@dataclass(frozen=True)
class ControlSlide:
    """A slide whose result is known. Its species and its density are scored only where they are given."""

    code: str
    positive: bool
    species: tuple[Species, ...] = ()
    per_ul: float | None = None

    def __post_init__(self) -> None:
        if not 0 < len(self.code) <= LONGEST_CODE or not self.code.isprintable():
            raise ControlError("code", N_("Give a code of at most 40 letters."))
        if self.species and not self.positive:
            raise ControlError("species", N_("Only a positive has a species."))
        if self.per_ul is not None and not self.positive:
            raise ControlError("per_ul", N_("Only a positive has a parasite count."))
        if self.per_ul is not None and not 1 <= self.per_ul <= HIGHEST_PER_UL:
            raise ControlError("per_ul", N_("A density is from 1 to 5 million per µL."))

    @property
    def call(self) -> Call:
        return Call(self.positive, self.species, self.per_ul)


def control_slide(code: str, result: str, species: str = "", per_ul: float | None = None) -> ControlSlide:
    """A control slide from the cells of a sheet. The result may be its species, as in "Pf + Pv", or be left to them."""
    try:
        call = written_call(result, species)
    except SpellingError as error:
        raise ControlError(error.field, error.template, **error.values) from error
    if call is None or call.positive is None:
        raise ControlError("positive", N_("Say whether the slide is positive or negative."))
    return ControlSlide(
        " ".join(code.split()), call.positive, call.species, per_ul if call.positive else per_ul or None
    )


@dataclass(frozen=True)
class GradedRead:
    """One reading of a slide beside what is known of it. `slide` tells different slides apart."""

    slide: object
    call: Call
    known: Call


@dataclass(frozen=True)
class Score:
    """`points` out of `readings`, which were of this many different `slides`."""

    points: float = 0.0
    readings: int = 0
    slides: int = 0

    @property
    def share(self) -> Estimate | None:
        return share(self.points, self.readings) if self.readings else None


@dataclass(frozen=True)
class Grade:
    """The scores of a reader, or of the box. `undecided` readings of a negative slide are in none of them."""

    scores: dict[Skill, Score]
    undecided: int = 0

    @property
    def level(self) -> int | None:
        """The lowest score's level, from 1, the best, to 4. There is none until each score rests on enough slides."""
        if any(score.slides < FEWEST_SLIDES[skill] for skill, score in self.scores.items()):
            return None
        return max(_level(skill, score) for skill, score in self.scores.items())


def points(call: Call, known: Call, *, box: bool = False) -> dict[Skill, float]:
    """What one reading earns in each skill that the slide tests. A missed positive earns nothing in any.

    The box names no species. Its count is finished by the reader, so a missing one is not held against it.
    """
    call = call.against(known)
    if call.positive is None or known.positive is None:
        return {}
    earned = {Skill.DETECTION: float(call.positive == known.positive)}
    if known.named_species and not box:
        # One species of two scores a half, and so does the right one beside a wrong one.
        named, true = call.named_species, known.named_species
        earned[Skill.SPECIES] = len(named & true) / max(len(named), len(true))
    if known.per_ul and not (box and call.positive and not call.per_ul):
        earned[Skill.COUNTING] = float(bool(is_close(call, known)))
    return earned


def grade(reads: Iterable[GradedRead], *, box: bool = False) -> Grade:
    marks = [(read.slide, points(read.call, read.known, box=box)) for read in reads]
    scores = {}
    for skill in Skill:
        if not (box and skill is Skill.SPECIES):
            tested = [(slide, earned[skill]) for slide, earned in marks if skill in earned]
            scores[skill] = Score(sum(each for _, each in tested), len(tested), len({slide for slide, _ in tested}))
    return Grade(scores, undecided=sum(not earned for _, earned in marks))


def _level(skill: Skill, score: Score) -> int:
    percent = round(100 * score.points / score.readings, 6)
    return 1 + sum(percent < needed for needed in LEVEL_PERCENTS[skill])
