"""How well two ways of reading the same slides agree."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from smearbox.exam.findings import Finding
from smearbox.exam.intervals import Estimate, share
from smearbox.exam.result import Outcome
from smearbox.records.controls import ControlSlide
from smearbox.records.results import SignedResult
from smearbox.records.second_reads import Reading

# The band within which WHO's assessment of microscopists takes a count to be right.
CLOSE_COUNT = 0.25


@dataclass(frozen=True)
class Call:
    """What one reading said. `positive` is None where it came to no decision."""

    positive: bool | None
    per_ul: float | None = None


@dataclass(frozen=True)
class Agreement:
    """A two-by-two table of a reading against its reference, and how their counts compare."""

    both_positive: int = 0
    missed: int = 0
    added: int = 0
    both_negative: int = 0
    undecided: int = 0
    counts: int = 0
    close_counts: int = 0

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
        """Cohen's. There is none until both answers have been given."""
        read_positive, truly_positive = self.both_positive + self.added, self.both_positive + self.missed
        by_chance = read_positive * truly_positive + (self.slides - read_positive) * (self.slides - truly_positive)
        possible = self.slides**2 - by_chance
        return (self.agreed * self.slides - by_chance) / possible if possible else None


def compare(pairs: Iterable[tuple[Call, Call]]) -> Agreement:
    """Each pair is a reading and its reference. A slide on which the reference did not decide says nothing."""
    decided = [(reading, reference) for reading, reference in pairs if reference.positive is not None]
    table = Counter((reading.positive, reference.positive) for reading, reference in decided)
    close = [verdict for pair in decided if (verdict := is_close(*pair)) is not None]
    return Agreement(
        both_positive=table[True, True],
        missed=table[False, True],
        added=table[True, False],
        both_negative=table[False, False],
        undecided=table[None, True] + table[None, False],
        counts=len(close),
        close_counts=sum(close),
    )


def is_close(reading: Call, reference: Call) -> bool | None:
    """None unless both have a count."""
    if not reading.per_ul or not reference.per_ul:
        return None
    return abs(reading.per_ul - reference.per_ul) <= CLOSE_COUNT * reference.per_ul


def signed_call(signed: SignedResult) -> Call:
    return _call(signed.result.outcome, signed.density.per_ul if signed.density else None)


def eye_call(signed: SignedResult) -> Call:
    """Without a hand count, the signed density is the box's own, and would always agree with it."""
    return signed_call(signed) if signed.result.hand_count else _call(signed.result.outcome, None)


def box_call(signed: SignedResult) -> Call:
    decisions: dict[Finding | None, bool] = {Finding.POSITIVE: True, Finding.NONE_SEEN: False}
    return Call(decisions.get(signed.box_finding), signed.box_per_ul)


def second_call(reading: Reading) -> Call:
    return _call(reading.outcome, reading.per_ul)


def known_call(slide: ControlSlide) -> Call:
    return Call(slide.positive, slide.per_ul)


def _call(outcome: Outcome, per_ul: float | None) -> Call:
    return Call(None if outcome is Outcome.INVALID else outcome.has_parasites, per_ul)
