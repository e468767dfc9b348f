"""Each object counts once: match a frame's detections with the objects already seen on that film."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.exam.terms import Label
from smearbox.reading.outcome import UNTRACKED, Sighting
from smearbox.reading.registration.field_state import OBJECT, Objects, Zoom
from smearbox.vision.detection import Detection
from smearbox.vision.texture import COARSE_UM_PER_PX, Grey

# A smaller rise in score is noise. If it counted, film that is seen twice would get two chances at the threshold.
CLEARLY_BETTER = 0.15
# Turning a picture moves its scores much further than noise does, and reveals nothing.
_CLEARLY_BETTER_TURNED = 0.6

# A cell that an edge cuts in half has its centre a quarter of its width off.
_REACH_OF_SIZE = 0.4
_REACH_PX = 2.0 / COARSE_UM_PER_PX, 5.0 / COARSE_UM_PER_PX
_MIDDLE_AND_SIDES = np.array([[(0, 0)], [(1, 0)], [(-1, 0)], [(0, 1)], [(0, -1)]], np.float32)


@dataclass(frozen=True)
class Sighted:
    """A frame's sightings, and the records of the fresh ones."""

    sightings: tuple[Sighting, ...]
    records: Objects

    def shows_more(self, least_first_score: float, threshold: float) -> bool:
        """Whether covered film is worth storing again, for a new suspect or a better picture of one."""
        parasites = [seen for seen in self.sightings if seen.detection.label is Label.PARASITE]
        known = [seen.detection for seen in parasites if not seen.fresh]
        # Noise decides whether two proposals that touch give one peak or two, so the weaker is no clearer.
        return any(
            first_score(found) >= least_first_score and not any(_overshadows(other, found) for other in known)
            for found in (seen.detection for seen in parasites if seen.fresh and seen.detection.score >= threshold)
        )


def first_score(found: Detection) -> float:
    """Objects are followed from frame to frame by the first network's score, which noise moves least."""
    return found.look.first_score if found.look else found.score


def as_objects(detections: Sequence[Detection], thresholds: Mapping[Label, float], zoom: Zoom, film: Grey) -> Objects:
    """The detections as records without keys, which `sight` gives. `film` is the coarse mask of lit film."""
    objects, parasite = np.zeros(len(detections), OBJECT), Label.PARASITE
    rows = ((*d.box, first_score(d), d.label is parasite, d.score >= thresholds[d.label]) for d in detections)
    table = np.fromiter(chain.from_iterable(rows), np.float32).reshape(-1, 7)
    sizes = table[:, 2:4] * zoom
    objects["place"] = table[:, :2] * zoom + sizes / 2 - 0.5
    objects["size"] = np.maximum(sizes[:, 0], sizes[:, 1])
    objects["score"], objects["parasite"], objects["counted"] = table[:, 4:].T
    objects["cut"] = ~_under(objects, film).all(axis=0)
    return objects


def as_detections(objects: Objects, cell: Label, zoom: Zoom) -> list[Detection]:
    """The counted ones of these objects, in source pixels."""
    objects = _best_of_each(objects)
    objects = objects[objects["counted"]]
    sizes = objects["size"][:, None] / zoom
    boxes = np.hstack([(objects["place"] + 0.5) / zoom - sizes / 2, sizes])
    rows = zip(objects[["parasite", "score"]].tolist(), boxes.tolist(), strict=True)
    return [Detection(Label.PARASITE if parasite else cell, score, tuple(box)) for (parasite, score), box in rows]


def sight(
    detections: Sequence[Detection],
    seen: Objects,
    earlier: Objects,
    film: Grey,
    new: Grey,
    next_key: int,
    *,
    turned: bool,
) -> Sighted:
    """What a frame's detections add. They come best first, and `seen` is `as_objects` of them.

    `new` masks the uncovered part of `film`, and `turned` says that the rest was seen at another angle or zoom.
    """
    records = seen.copy()
    known, before = _seen_before(seen, earlier)
    rise = seen["score"] - before["score"]
    better = ~known | (rise >= CLEARLY_BETTER)
    if turned:
        better &= (rise >= _CLEARLY_BETTER_TURNED) | ~seen["parasite"] | _under(seen, new).any(axis=0)
        # Every turn shows a sliver of new film along the rim, which would give the cells cut there another chance.
        better &= seen["parasite"] | ~seen["cut"] | ~_under(seen, film & ~new).any(axis=0)
    better |= before["cut"] & ~seen["cut"] & (rise > 0)
    counted = seen["counted"] & better & ~before["counted"]
    if not new.all():
        # Refocusing shows new parasites, but no new cells. A second look at cells would only lower the density.
        counted &= seen["parasite"] | _under(seen, new).any(axis=0)
    # A parasite's best picture is wanted for the review. A cell only has to be counted.
    fresh = counted | np.where(seen["parasite"], better, ~known)
    first = fresh & ~known

    records["key"] = np.where(known, before["key"], np.where(first, next_key + np.cumsum(first) - 1, UNTRACKED))
    records["counted"] = counted | before["counted"]
    sightings = map(Sighting, detections, counted.tolist(), fresh.tolist(), records["key"].tolist())
    return Sighted(tuple(sightings), records.compress(fresh))


def _overshadows(one: Detection, other: Detection) -> bool:
    (x, y, width, height), (other_x, other_y, other_width, other_height) = one.box, other.box
    touch = -other_width < other_x - x < width and -other_height < other_y - y < height
    return touch and first_score(one) >= first_score(other)


def _under(objects: Objects, mask: Grey) -> NDArray[np.bool_]:
    """Whether the mask is set at each object's middle, and just past each of its sides. Outside it, it is not."""
    framed = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    at = (objects["place"] + 1.5 + _MIDDLE_AND_SIDES * (objects["size"] / 2 + 1)[:, None]).astype(np.intp)
    return np.asarray(framed.take(np.ravel_multi_index((at[..., 1], at[..., 0]), framed.shape, mode="clip")) > 0)


def _seen_before(seen: Objects, earlier: Objects) -> tuple[NDArray[np.bool_], Objects]:
    """Which objects are known, and for each its best record so far, or an empty one."""
    before = np.zeros(len(seen), OBJECT)
    if not len(earlier):
        return np.zeros(len(seen), np.bool_), before
    earlier = _best_of_each(earlier)
    partners = _partners(seen, earlier)
    before[partners >= 0] = earlier.take(partners[partners >= 0])
    return partners >= 0, before


def _best_of_each(objects: Objects) -> Objects:
    """One record for each key. A fresh sighting always scores higher than the one before it."""
    order = np.argsort(-objects["score"])
    return objects.take(order[np.unique(objects["key"][order], return_index=True)[1]])


def _partners(seen: Objects, earlier: Objects) -> NDArray[np.intp]:
    """For each object seen, the earlier object that it is, or -1. Counted objects pair off first, nearest first."""
    across, down = (seen["place"][:, None, axis] - earlier["place"][:, axis] for axis in (0, 1))
    rows, columns = np.nonzero(across * across + down * down < _REACH_PX[1] ** 2)
    distance = np.hypot(across[rows, columns], down[rows, columns])
    reach = (_REACH_OF_SIZE * np.maximum(seen["size"][rows], earlier["size"][columns])).clip(*_REACH_PX)
    alike = (distance < reach) & (seen["parasite"][rows] == earlier["parasite"][columns])
    order = np.lexsort((distance, ~seen["counted"][rows], ~(seen["counted"][rows] & earlier["counted"][columns])))
    order = order[alike[order]]
    partners, taken = [-1] * len(seen), set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if partners[row] < 0 and column not in taken:
            partners[row] = column
            taken.add(column)
    return np.array(partners, np.intp)
