"""Each object counts once: match a frame's detections with the objects already seen on that film."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.exam.terms import Label
from smearbox.reading.field_state import OBJECT, Objects
from smearbox.reading.outcome import Sighting
from smearbox.vision.detection import Detection
from smearbox.vision.texture import COARSE_UM_PER_PX, Grey

# A smaller rise in score is noise. If it counted, film that is seen twice would get two chances at the threshold.
CLEARLY_BETTER = 0.15

# A cell that an edge cuts in half has its centre a quarter of its width off.
_REACH_OF_SIZE = 0.4
_REACH_PX = 2.0 / COARSE_UM_PER_PX, 5.0 / COARSE_UM_PER_PX
_SIDES = np.array([[(1, 0)], [(-1, 0)], [(0, 1)], [(0, -1)]])


@dataclass(frozen=True)
class Sighted:
    """A frame's sightings, and the records of the fresh ones."""

    sightings: tuple[Sighting, ...]
    records: Objects


def as_objects(
    detections: Sequence[Detection], thresholds: Mapping[Label, float], zoom: tuple[float, float], film: Grey
) -> Objects:
    """`zoom` takes source pixels to those of `film`, the mask of lit film. Keys are left for `sight`."""
    objects = np.zeros(len(detections), OBJECT)
    boxes = np.reshape([detection.box for detection in detections], (-1, 4)) * (zoom * 2)
    objects["place"] = boxes[:, :2] + boxes[:, 2:] / 2 - 0.5
    objects["size"] = boxes[:, 2:].max(axis=1)
    objects["score"] = [detection.score for detection in detections]
    objects["parasite"] = [detection.label is Label.PARASITE for detection in detections]
    objects["counted"] = [detection.score >= thresholds[detection.label] for detection in detections]
    framed = cv2.copyMakeBorder(film, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    beside = objects["place"] + 1.5 + _SIDES * (objects["size"] / 2 + 1)[:, None]
    x, y = beside.astype(np.intp).T
    objects["cut"] = ~framed.take(np.ravel_multi_index((y, x), framed.shape, mode="clip")).all(axis=1)
    return objects


def sight(detections: Sequence[Detection], seen: Objects, earlier: Objects, next_key: int) -> Sighted:
    """`seen` is `as_objects` of the detections, which come best first."""
    earlier = _best_of_each(earlier)
    partners = _partners(seen, earlier)
    known = partners >= 0
    before = np.zeros(len(seen), OBJECT)
    before[known] = earlier[partners[known]]

    rise = seen["score"] - before["score"]
    better = ~known | (rise >= CLEARLY_BETTER) | (before["cut"] & ~seen["cut"] & (rise > 0))
    counted = seen["counted"] & better & ~before["counted"]
    # A parasite's best picture is wanted for the review. A cell only has to be counted.
    fresh = ~known | counted | (better & seen["parasite"])

    records = seen.copy()
    records["key"] = np.where(known, before["key"], next_key + np.cumsum(~known) - 1)
    records["counted"] = counted | before["counted"]
    sightings = map(Sighting, detections, counted.tolist(), fresh.tolist(), records["key"].tolist())
    return Sighted(tuple(sightings), records[fresh])


def _best_of_each(objects: Objects) -> Objects:
    """One record for each key. A fresh sighting always scores higher than the one before it."""
    ranked = objects[np.argsort(-objects["score"])]
    return ranked[np.unique(ranked["key"], return_index=True)[1]]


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
