"""What the box may say of a film. It never says positive alone, nor negative on too little."""

from enum import StrEnum

from smearbox.exam.plan import review_that_ends_the_search, suspects_to_review
from smearbox.exam.tally import Tally, unreviewed, unsure
from smearbox.exam.thresholds import Thresholds


class Finding(StrEnum):
    """What the box finds on a film, in order of precedence between the two films of one patient."""

    POSITIVE = "positive"
    NEEDS_REVIEW = "needs-review"
    NONE_SEEN = "none-seen"
    INCOMPLETE = "incomplete"


def finding(tally: Tally, thresholds: Thresholds) -> Finding:
    if tally.confirmed:
        return Finding.POSITIVE
    if needs_review(tally, thresholds):
        return Finding.NEEDS_REVIEW
    return Finding.NONE_SEEN if rules_out_asexual(tally, thresholds) else Finding.INCOMPLETE


def rules_out_asexual(tally: Tally, thresholds: Thresholds) -> bool:
    """Whether the film bears out "no asexual parasite seen", as a negative and "gametocytes only" both claim."""
    if tally.asexual or needs_review(tally, thresholds):
        return False
    return review_that_ends_the_search(tally, thresholds) is not None


def needs_review(tally: Tally, thresholds: Thresholds) -> bool:
    # A doubt stands even after more film has pushed its suspect out of the best.
    return bool(unreviewed(tally.best(suspects_to_review(tally, thresholds))) or unsure(tally.decided))
