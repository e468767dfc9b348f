"""The suspects that a positive's density rests on: a random sample, and on a thick film a second by strata."""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nsmallest
from operator import itemgetter

from smearbox.exam.tally import Suspect, Tally, unreviewed, unsure
from smearbox.exam.terms import Film
from smearbox.exam.thresholds import Thresholds

# A reviewed sample speaks for later film too, until the suspects have grown by this factor.
GROWTH_BEFORE_REDRAW = 2
# The strata take this many times the random sample's decisions.
_STRATA_FACTOR = 2


@dataclass(frozen=True)
class ReviewedSample:
    """A sample with a verdict on each suspect. It was drawn from the `among` suspects of the first `fields` fields."""

    suspects: tuple[Suspect, ...]
    fields: int
    among: int


def reviewed_sample(tally: Tally, thresholds: Thresholds) -> ReviewedSample | None:
    """The sample of as much of the film as has had its own sample reviewed. More film does not unsettle it."""
    size, fields = thresholds.sample_size, len(tally.fields)
    if not unreviewed(whole_film := tally.sample(size)):
        return ReviewedSample(whole_film, fields, len(tally.suspects))
    if len(tally.decided) < size:
        return None
    field_of = tally.field_numbers
    drawn: list[Suspect] = []
    for suspect in tally.sample(len(tally.suspects)):
        if field_of[suspect.id] >= fields:
            continue
        if suspect.verdict is None:
            # Any stretch of film that takes in this suspect's field would have drawn it.
            fields = field_of[suspect.id]
            drawn = [earlier for earlier in drawn if field_of[earlier.id] < fields]
            continue
        drawn.append(suspect)
        if len(drawn) == size:
            among = sum(number < fields for number in field_of.values())
            # Among so few, decisions that were made best first could pass for a sample.
            return ReviewedSample(tuple(drawn), fields, among) if among >= 2 * size else None
    return None


def sample_in_force(tally: Tally, thresholds: Thresholds) -> tuple[Suspect, ...]:
    """The random sample, in which every suspect is as likely as any other."""
    reviewed = reviewed_sample(tally, thresholds)
    if reviewed and len(tally.suspects) <= GROWTH_BEFORE_REDRAW * reviewed.among:
        return reviewed.suspects
    return tally.sample(thresholds.sample_size)


def strata_for(sample: Sequence[Suspect], tally: Tally, thresholds: Thresholds) -> tuple[Suspect, ...]:
    """More suspects to go with a thick film's random sample, about as many from each doubling of the rank.

    Most of its suspects are weak and false, so the random sample alone holds hardly a parasite of a light infection.
    They are drawn from the film that the sample reaches into, and so stand for as long as it does.
    """
    if tally.film is not Film.THICK or not sample:
        return ()
    field_of, sampled = tally.field_numbers, {suspect.id for suspect in sample}
    last = max(field_of[suspect.id] for suspect in sample)
    ranked = (suspect for suspect in tally.suspects if field_of[suspect.id] <= last)
    size = _STRATA_FACTOR * thresholds.sample_size
    # Ranks count from the size, or the very best, of which there is least doubt, would take most of the decisions.
    lots = ((suspect.lot * rank, suspect) for rank, suspect in enumerate(ranked, size) if suspect.id not in sampled)
    return tuple(suspect for _, suspect in nsmallest(size, lots, key=itemgetter(0)))


def is_settled(suspects: Sequence[Suspect]) -> bool:
    """Whether each has a yes or a no."""
    return not unreviewed(suspects) and not unsure(suspects)
