"""The figures of a diagnostic study: one way of reading slides, against one reference."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Self

from smearbox.exam.agreement import Agreement, Call, is_close, tabulate
from smearbox.exam.competence import Grade, GradedRead, grade
from smearbox.exam.intervals import Estimate, Z, share

LOW_PER_UL, HIGH_PER_UL = 200, 2000
# What rounding leaves of a variance of 0.
_NO_VARIANCE = 1e-14


class Band(StrEnum):
    LOW = "under-200"
    MIDDLE = "200-to-2000"
    HIGH = "above-2000"
    UNKNOWN = "no-density"


class Reading(NamedTuple):
    """A call, with the 95% interval that was stated for its density, or the detection limit for its negative."""

    call: Call
    interval_per_ul: tuple[float, float] | None = None
    limit_per_ul: float | None = None


class Proportion(NamedTuple):
    part: float = 0
    whole: int = 0

    @classmethod
    def of(cls, verdicts: Iterable[bool]) -> Self:
        counts = Counter(verdicts)
        return cls(counts[True], counts.total())

    @property
    def share(self) -> Estimate | None:
        return share(self.part, self.whole) if self.whole else None


@dataclass(frozen=True)
class BlandAltman:
    """`points` are the mean and the difference of two log10 densities, the reading's less the reference's.

    `bias` is the mean difference, between its 95% limits of agreement.
    """

    points: Sequence[tuple[float, float]]
    bias: Estimate

    @property
    def ratio(self) -> Estimate:
        return Estimate(10**self.bias.value, 10**self.bias.low, 10**self.bias.high)


@dataclass(frozen=True)
class Counts:
    """How densities compare, on the slides that have both."""

    within_25_percent: Proportion
    in_stated_interval: Proportion
    bland_altman: BlandAltman | None


@dataclass(frozen=True)
class Findings:
    """`table` has the slides that both decided. The `undecided` are those that only the reference did."""

    table: Agreement
    undecided_positives: int
    undecided_negatives: int
    by_density: dict[Band, Proportion]
    missed_above_limit: Proportion
    grade: Grade | None
    """None where the reference has no density, without which there is no level."""

    @property
    def shares(self) -> dict[str, Proportion]:
        table = self.table
        found, cleared = table.both_positive, table.both_negative
        return {
            "sensitivity": Proportion(found, found + table.missed),
            "specificity": Proportion(cleared, cleared + table.added),
            "sensitivity_with_undecided": Proportion(found, found + table.missed + self.undecided_positives),
            "specificity_with_undecided": Proportion(cleared, cleared + table.added + self.undecided_negatives),
            "positive_predictive_value": Proportion(found, found + table.added),
            "negative_predictive_value": Proportion(cleared, cleared + table.missed),
            "same_species": Proportion(table.same_species, table.species_named),
            "missed_above_limit": self.missed_above_limit,
        }

    @property
    def kappa(self) -> Estimate | None:
        """With the large-sample interval of Fleiss, Cohen and Everitt.

        That has no width if the two never differ, or if one gives only one answer. Wilson's interval of the share of
        agreeing slides then stands in, on kappa's scale.
        """
        table, kappa = self.table, self.table.kappa
        if kappa is None:
            return None
        a, b, c, d = (n / table.slides for n in (table.both_positive, table.added, table.missed, table.both_negative))
        read, true = a + b, a + c
        chance = read * true + (1 - read) * (1 - true)
        agreeing = a * (1 - (read + true) * (1 - kappa)) ** 2 + d * (1 - (2 - read - true) * (1 - kappa)) ** 2
        differing = (1 - kappa) ** 2 * (b * (true + 1 - read) ** 2 + c * (1 - true + read) ** 2)
        variance = (agreeing + differing - (kappa - chance * (1 - kappa)) ** 2) / (table.slides * (1 - chance) ** 2)
        if variance > _NO_VARIANCE:
            low, high = kappa - Z * math.sqrt(variance), kappa + Z * math.sqrt(variance)
        else:
            agreed = share(table.both_positive + table.both_negative, table.slides)
            low, high = ((bound - chance) / (1 - chance) for bound in (agreed.low, agreed.high))
        return Estimate(kappa, max(low, -1), min(high, 1))


@dataclass(frozen=True)
class Roc:
    """`points` are 1 - specificity and sensitivity, from the highest threshold down. `area` has DeLong's interval.

    That has no width if the scores part the slides perfectly, or are all equal. The area then has Wilson's, as the
    share of pairs in the right order, with each slide in one pair at most.
    """

    points: Sequence[tuple[float, float]]
    area: Estimate
    positives: int
    negatives: int


def findings(pairs: Sequence[tuple[Reading, Call]], *, names_species: bool) -> Findings:
    """Each pair is one slide's reading, and a reference that decided."""
    decided = [(reading.call, known) for reading, known in pairs if reading.call.positive is not None]
    undecided = Counter(known.positive for reading, known in pairs if reading.call.positive is None)
    found = Counter((_band(known.per_ul), call.positive) for call, known in decided if known.positive)
    reads = (GradedRead(at, reading.call, known) for at, (reading, known) in enumerate(pairs))
    return Findings(
        tabulate(decided),
        undecided[True],
        undecided[False],
        {band: Proportion(found[band, True], found[band, True] + found[band, False]) for band in Band},
        Proportion.of(
            known.per_ul > reading.limit_per_ul
            for reading, known in pairs
            if known.per_ul and reading.limit_per_ul and reading.call.positive is False
        ),
        grade(reads, box=not names_species) if any(known.per_ul for _, known in pairs) else None,
    )


def counts(pairs: Iterable[tuple[Reading, Call]]) -> Counts:
    """An unreviewed estimate of 0 is a wrong count, which only the logarithms leave out."""
    both = [(each, known, known.per_ul) for each, known in pairs if known.per_ul and each.call.per_ul is not None]
    return Counts(
        Proportion.of(bool(is_close(each.call, known)) for each, known, _ in both),
        Proportion.of(
            each.interval_per_ul[0] <= true <= each.interval_per_ul[1] for each, _, true in both if each.interval_per_ul
        ),
        _bland_altman([(math.log10(each.call.per_ul), math.log10(true)) for each, _, true in both if each.call.per_ul]),
    )


def roc(scores: Iterable[tuple[float, bool]]) -> Roc | None:
    """From each slide's score and whether it is truly positive. It takes two slides of each kind."""
    tally = Counter(scores)
    positives = sum(slides for (_, positive), slides in tally.items() if positive)
    negatives = tally.total() - positives
    if min(positives, negatives) < 2:
        return None
    points, places, found, false = [(0.0, 0.0)], [], 0, 0
    for score in sorted({score for score, _ in tally}, reverse=True):
        sick, healthy = tally[score, True], tally[score, False]
        # The share of the other kind that a slide with this score is in the right order with. A tie counts a half.
        places.append((sick, 1 - (false + healthy / 2) / negatives, healthy, (found + sick / 2) / positives))
        found, false = found + sick, false + healthy
        points.append((false / negatives, found / positives))
    area = sum(sick * place for sick, place, _, _ in places) / positives
    variance = sum(
        sick * (above - area) ** 2 / (positives * (positives - 1))
        + healthy * (below - area) ** 2 / (negatives * (negatives - 1))
        for sick, above, healthy, below in places
    )
    if variance > _NO_VARIANCE:
        reach = Z * math.sqrt(variance)
        return Roc(points, Estimate(area, max(area - reach, 0), min(area + reach, 1)), positives, negatives)
    pairs = min(positives, negatives)
    return Roc(points, share(area * pairs, pairs), positives, negatives)


def _band(per_ul: float | None) -> Band:
    if not per_ul:
        return Band.UNKNOWN
    return Band.LOW if per_ul < LOW_PER_UL else Band.MIDDLE if per_ul <= HIGH_PER_UL else Band.HIGH


def _bland_altman(logs: Sequence[tuple[float, float]]) -> BlandAltman | None:
    if len(logs) < 2:
        return None
    points = [((read + true) / 2, read - true) for read, true in logs]
    bias = sum(difference for _, difference in points) / len(points)
    reach = Z * math.sqrt(sum((difference - bias) ** 2 for _, difference in points) / (len(points) - 1))
    return BlandAltman(points, Estimate(bias, bias - reach, bias + reach))
