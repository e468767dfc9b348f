"""A reader who does just what the box advises, and is always right. The rules are given counts, and no pictures."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from smearbox.exam.advice import Advice, Step
from smearbox.exam.assessment import Assessment, assess
from smearbox.exam.performance import Performance
from smearbox.exam.tally import FieldCount, Tally, Verdict
from smearbox.exam.terms import Film

# Each field of a film, with the ids of its suspects that are parasites.
KnownFields = Iterator[tuple[FieldCount, Collection[int]]]


class Review(NamedTuple):
    """The film that had been read before a review, its undecided suspects, and whether it was an alarm."""

    standard_fields: float
    suspects: int
    early: bool


@dataclass
class ReadFilm:
    """A finished film, with the ids of its `parasites`, and all that was `advised` on the way."""

    tally: Tally
    assessment: Assessment
    parasites: set[int] = field(default_factory=set)
    reviews: list[Review] = field(default_factory=list)
    advised: list[Advice] = field(default_factory=list)


def read_as_advised(film: Film, performance: Performance, fields: KnownFields, at_a_time: int = 1) -> ReadFilm:
    """Read a film to its end, looking at the advice after every `at_a_time` fields."""
    read = ReadFilm(tally := Tally(film, performance), assess(tally))
    while True:
        now, counted = read.assessment, list(read.tally.fields)
        read.advised.append(now.advice)
        if not now.enough:
            for one, parasites in islice(fields, at_a_time):
                counted.append(one)
                read.parasites.update(parasites)
        elif now.advice.step in (Step.REVIEW, Step.REVIEW_SAMPLE):
            shown = {suspect.id for suspect in now.wanted if suspect.verdict is None}
            read.reviews.append(Review(now.standard_fields, len(shown), now.advice.early))
            counted = [_decided(one, shown, read.parasites) for one in counted]
        else:
            return read
        read.tally = Tally(film, performance, tuple(counted)).following(read.tally)
        read.assessment = assess(read.tally)


def _decided(counted: FieldCount, shown: set[int], parasites: set[int]) -> FieldCount:
    if shown.isdisjoint(suspect.id for suspect in counted.suspects):
        return counted
    suspects = (
        replace(each, verdict=Verdict.CONFIRMED if each.id in parasites else Verdict.REJECTED)
        if each.id in shown
        else each
        for each in counted.suspects
    )
    return replace(counted, suspects=tuple(suspects))
