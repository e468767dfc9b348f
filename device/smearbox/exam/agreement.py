"""How well two ways of reading the same slides agree."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from smearbox.exam.intervals import Estimate, share
from smearbox.exam.result import Species

# The band within which WHO's assessment of microscopists takes a count to be right.
CLOSE_COUNT = 0.25
_UNNAMED = frozenset({Species.UNDETERMINED})


@dataclass(frozen=True)
class Call:
    """What one reading of a slide said. `positive` is None where it came to no decision."""

    positive: bool | None
    species: tuple[Species, ...] = ()
    per_ul: float | None = None

    def against(self, reference: "Call") -> "Call":
        """This call as it counts. A positive slide that it came to no decision on is one that it missed."""
        return Call(False) if self.positive is None and reference.positive else self

    @property
    def named_species(self) -> frozenset[Species]:
        return frozenset(self.species) - _UNNAMED


class Comparison(StrEnum):
    """What a reading and its reference come to, the gravest difference first."""

    NOT_COMPARED = "not-compared"
    DISAGREE = "disagree"
    SPECIES_DIFFER = "species-differ"
    COUNTS_DIFFER = "counts-differ"
    AGREE = "agree"


@dataclass(frozen=True)
class Agreement:
    """A two-by-two table of a reading against its reference, and how their species and their counts compare."""

    both_positive: int = 0
    missed: int = 0
    added: int = 0
    both_negative: int = 0
    undecided: int = 0
    counts: int = 0
    close_counts: int = 0
    species_named: int = 0
    same_species: int = 0

    @property
    def slides(self) -> int:
        return self.both_positive + self.missed + self.added + self.both_negative

    @property
    def agreed(self) -> int:
        return self.both_positive + self.both_negative

    @property
    def agreed_share(self) -> Estimate | None:
        return share(self.agreed, self.slides) if self.slides else None

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa. There is none until both answers have been given."""
        read_positive, truly_positive = self.both_positive + self.added, self.both_positive + self.missed
        by_chance = read_positive * truly_positive + (self.slides - read_positive) * (self.slides - truly_positive)
        possible = self.slides**2 - by_chance
        return (self.agreed * self.slides - by_chance) / possible if possible else None


def compare(reading: Call, reference: Call) -> Comparison:
    reading = reading.against(reference)
    if reading.positive is None or reference.positive is None:
        return Comparison.NOT_COMPARED
    if reading.positive != reference.positive:
        return Comparison.DISAGREE
    if is_same_species(reading, reference) is False:
        return Comparison.SPECIES_DIFFER
    return Comparison.COUNTS_DIFFER if is_close(reading, reference) is False else Comparison.AGREE


def tabulate(pairs: Iterable[tuple[Call, Call]]) -> Agreement:
    """Each pair is a reading and its reference. A slide on which the reference did not decide says nothing."""
    decided = [(call.against(reference), reference) for call, reference in pairs if reference.positive is not None]
    table = Counter((reading.positive, reference.positive) for reading, reference in decided)
    close = [verdict for pair in decided if (verdict := is_close(*pair)) is not None]
    same = [verdict for pair in decided if (verdict := is_same_species(*pair)) is not None]
    return Agreement(
        both_positive=table[True, True],
        missed=table[False, True],
        added=table[True, False],
        both_negative=table[False, False],
        undecided=table[None, False],
        counts=len(close),
        close_counts=sum(close),
        species_named=len(same),
        same_species=sum(same),
    )


def is_close(reading: Call, reference: Call) -> bool | None:
    """Whether the count is within a quarter of the reference's. None unless both have a count."""
    if not reading.per_ul or not reference.per_ul:
        return None
    return round(abs(reading.per_ul - reference.per_ul), 6) <= CLOSE_COUNT * reference.per_ul


def is_same_species(reading: Call, reference: Call) -> bool | None:
    """Whether both name the very same species. None unless both name one."""
    if not reading.named_species or not reference.named_species:
        return None
    return reading.named_species == reference.named_species
