"""Learn a second look's head from readers' decisions, and say whether it may be used.

The head is linear in the features, so a correction to the final logit is only another head.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from smearbox.vision.decode import Floats
from smearbox.vision.logistic import fit_logistic
from smearbox.vision.second_look import SecondLook, logit, sigmoid

# From 15 to 120, a smaller ridge learns a little more of a strange stain, and of a careless reader too.
_RIDGE = 30.0
# A ranking means nothing with fewer parasites than this, or with fewer look-alikes.
FEWEST_OF_EACH = 3
# What a head may lose on the bundle's reference: of any one species' rank above the look-alikes, and of those found.
_MOST_RANK_LOST, _MOST_FOUND_LOST = 0.02, 0.05
# The look-alikes that reach the threshold may grow by this factor, which the rules allow for as dirt.
_MOST_FALSE_GROWTH = 1.5
# On the decisions of a reader who inverts them, a head can beat the bundle's and still rank no better than this.
_CHANCE = 0.5
_ANCHORS = (0.1, 0.25, 0.5, 0.75, 0.9)


@dataclass(frozen=True)
class Examples:
    """Suspects that are known to be parasites or not, one to a row."""

    features: Floats
    first_scores: Floats
    parasite: NDArray[np.bool_]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([vars(part)[name] for part in parts]) for name in cls.__dataclass_fields__))

    @property
    def has_enough_of_each(self) -> bool:
        return bool(min(self.parasite.sum(), (~self.parasite).sum()) >= FEWEST_OF_EACH)

    def logits(self, second: SecondLook, head: Floats) -> Floats:
        firsts = np.array([logit(score) for score in self.first_scores.tolist()], np.float32)
        return np.asarray(second.card.first_weight * firsts + self.features @ head[:-1, 0] + head[-1, 0])


class Failing(StrEnum):
    """Why a learnt head is not used."""

    RANKS_WORSE = "ranks-worse"
    FORGETS = "forgets"


@dataclass(frozen=True)
class Candidate:
    """A learnt head. Each `rank` is the share of pairs of a later parasite and look-alike that a head has in order."""

    head: Floats
    rank: float
    rank_in_use: float
    rank_unlearnt: float
    failing: Failing | None


def learn(second: SecondLook, threshold: float, earlier: Examples, later: Examples, in_use: Floats) -> Candidate:
    """Correct the bundle's own head by the `earlier` lessons, and try it on the `later` beside the head `in_use`."""
    rows = second.reference
    reference = Examples(rows["features"].astype(np.float32), rows["first_score"], rows["species"] != b"")
    head = _fitted(second, earlier, reference)
    head[-1, 0] += _lift(second, head, later, reference)
    rank, rank_in_use, rank_unlearnt = (
        _rank(later.logits(second, each), later.parasite) for each in (head, in_use, second.head)
    )
    failing = None
    if rank <= _CHANCE or rank < max(rank_in_use, rank_unlearnt):
        failing = Failing.RANKS_WORSE
    elif _forgets(second, head, reference, logit(threshold)):
        failing = Failing.FORGETS
    return Candidate(head, rank, rank_in_use, rank_unlearnt, failing)


def _fitted(second: SecondLook, lessons: Examples, reference: Examples) -> Floats:
    here, there = lessons.logits(second, second.head), reference.logits(second, second.head)
    # Many a No may only mean healthy patients, so their excess is taken out. Parasites that score too low do teach.
    here += min(fit_logistic(np.zeros((len(here), 1), np.float32), lessons.parasite, ridge=1, offsets=here)[-1], 0)
    # The reference is held to the scores that it has.
    factors = fit_logistic(
        np.concatenate([lessons.features, reference.features]),
        np.concatenate([lessons.parasite, sigmoid(there)]),
        ridge=_RIDGE,
        offsets=np.concatenate([here, there]),
    )
    head = second.head.copy()
    head[:, 0] += factors
    return head


def _lift(second: SecondLook, head: Floats, later: Examples, reference: Examples) -> float:
    """The constant that leaves parasites their scores, here and in the reference, so that the bundle's curve holds."""
    was, now = (later.logits(second, each)[later.parasite] for each in (second.head, head))
    falls = [np.mean(was - now)]
    if reference.parasite.any():
        was, now = (reference.logits(second, each)[reference.parasite] for each in (second.head, head))
        falls += list(np.quantile(was, _ANCHORS) - np.quantile(now, _ANCHORS))
    return float(max(falls))


def _forgets(second: SecondLook, head: Floats, reference: Examples, least: float) -> bool:
    was, now = (reference.logits(second, each) for each in (second.head, head))
    alike, names = ~reference.parasite, second.reference["species"]
    if (now[alike] >= least).sum() > _MOST_FALSE_GROWTH * max((was[alike] >= least).sum(), FEWEST_OF_EACH):
        return True
    for name in set(names[reference.parasite]):
        own = names == name
        if (now[own] >= least).sum() < int((1 - _MOST_FOUND_LOST) * (was[own] >= least).sum()):
            return True
        both = own | alike
        if alike.any() and _rank(now[both], own[both]) < _rank(was[both], own[both]) - _MOST_RANK_LOST:
            return True
    return False


def _rank(logits: Floats, parasite: NDArray[np.bool_]) -> float:
    return float(np.mean(logits[parasite, None] > logits[~parasite]))
