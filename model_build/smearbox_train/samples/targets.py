"""What each of a network's outputs should say about a crop."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smearbox.vision.bundle import Layout
from smearbox.vision.decode import Floats
from smearbox_train.samples.crops import Crop
from smearbox_train.samples.scenes import CELL, NO_SPECIES, NO_STAGE, PARASITE, Status, Thing

MAX_THINGS, BAG = 32, 12
# Labels are not centred exactly, so a thing is found if any slot this near to its mark fires.
_BAG_RADIUS_UM, _LOOSE_BAG_RADIUS_UM = 1.3, 3.0
_HOST_CELL_MARGIN_UM = 1.0
# The smallest labelled boxes hold a chromatin dot without its ring.
_MIN_BOX_UM = 3.5
# So near to a crop's edge, too little of a thing shows to judge it. A red cell's parasite may lie off its centre.
_EDGE_UM, _HOST_CELL_EDGE_UM = 0.7, 1.2
_UNSTAGED_WEIGHT = 0.3


class Targets(NamedTuple):
    """By slot, which is one anchor in one cell of one head, or by thing."""

    background: Floats  # (slots, kinds): how much a score there counts as false
    bags: NDArray[np.int32]  # (things, BAG): the slots of which one must fire
    kinds: Floats  # (things, kinds): how much each counts, or zero for padding
    boxes: Floats  # (slots, 4)
    box_weights: Floats  # (slots,)
    stages: Floats  # (slots, stages): weighted one-hot
    doubted: Floats  # (slots,): 1 where a parasite may have gone unlabelled
    parasite: Floats  # (slots,): 1 where a peak has found a parasite, for the second look
    sorts: Floats  # (slots, stages + species): what that parasite is, as far as its label says


class Slots:
    """All the predictions for a crop of one size, in the order of the flattened heads."""

    def __init__(self, layout: Layout, side_px: int) -> None:
        table = np.array(
            [
                (column + 0.5, row + 0.5, head.stride, *anchor)
                for head in layout.heads
                for row in range(side_px // head.stride)
                for column in range(side_px // head.stride)
                for anchor in head.anchors_um
            ],
            np.float32,
        )
        centres_px = table[:, :2] * table[:, 2:3]
        self._columns, self._rows = centres_px.astype(int).T
        self._centres, self._cell_um = centres_px * layout.um_per_px, table[:, 2] * layout.um_per_px
        self._anchors, self._stages, self._kinds = table[:, 3:], len(layout.stages), len(layout.classes)
        self._species = len(layout.second_look.species) if layout.second_look else 0
        self._anchored = len(np.unique(self._anchors, axis=0)) > 1

    def targets(self, crop: Crop) -> Targets:
        slots = len(self._centres)
        result = Targets(
            crop.known[self._rows, self._columns, : self._kinds].astype(np.float32),
            np.zeros((MAX_THINGS, BAG), np.int32),
            np.zeros((MAX_THINGS, self._kinds), np.float32),
            np.zeros((slots, 4), np.float32),
            np.zeros(slots, np.float32),
            np.zeros((slots, self._stages), np.float32),
            np.full(slots, not crop.uninfected, np.float32),
            np.zeros(slots, np.float32),
            np.zeros((slots, self._stages + self._species), np.float32),
        )
        things = (thing for thing in crop.things if thing.kind < self._kinds)
        absent_first = sorted(things, key=lambda thing: (thing.status is not Status.ABSENT, thing.kind == CELL))
        for index, thing in enumerate(absent_first):
            offsets = np.array(thing[:2], np.float32) - self._centres
            distance = np.hypot(offsets[:, 0], offsets[:, 1])
            size = np.maximum(np.array(thing[2:4], np.float32), _MIN_BOX_UM)
            radius = _LOOSE_BAG_RADIUS_UM if thing.status is Status.LOOSE else _BAG_RADIUS_UM
            body = max(float(size.min()) * 0.3, radius + 0.4)
            if thing.status is Status.ABSENT:
                result.background[distance < body, thing.kind] = 1
                result.doubted[distance < body] = 0
                continue
            # An infected cell may be told by its parasite, wherever in the cell that lies.
            hosted = bool(self._stages) and thing.kind == PARASITE and thing.status is Status.SURE
            bag = self._bag(distance, size, _LOOSE_BAG_RADIUS_UM if hosted else radius)
            inset = min(thing.x, thing.y, crop.side_um - thing.x, crop.side_um - thing.y)
            cut_off = inset < (_HOST_CELL_EDGE_UM if hosted else _EDGE_UM)
            doubtful = thing.status is Status.UNSURE or cut_off or index >= MAX_THINGS
            outside = (distance - body - hosted * _HOST_CELL_MARGIN_UM) / body
            result.background[:, thing.kind] *= (outside + (not doubtful) * 0.3).clip(0, 1) ** 2
            result.background[bag, thing.kind] = 0
            if not doubtful:
                # A cell that the edge cuts counts for less, and so ranks below the whole ones.
                whole = thing.kind == PARASITE and not hosted
                shown = 1 if whole else min(max(inset / thing.width * 2, 0.5), 1) ** 2
                result.bags[index], result.kinds[index, thing.kind] = np.resize(bag, BAG), shown
                if thing.kind == PARASITE:
                    self._mark_parasite(result, np.union1d(bag, np.flatnonzero(distance < body + 0.5)), thing)
            if thing.status is Status.SURE and inset > 0:
                near = bag if self._anchored else np.flatnonzero(distance < body + 0.5)
                result.boxes[near, :2] = offsets[near] / self._cell_um[near, None]
                result.boxes[near, 2:] = np.log(size / self._anchors[near])
                result.box_weights[near] = 1 / max(len(near), 1)
                if thing.stage != NO_STAGE and self._stages and not doubtful:
                    result.stages[near, thing.stage] = 1 / len(near)
        return result

    def _mark_parasite(self, targets: Targets, slots: NDArray[np.intp], thing: Thing) -> None:
        """One whose stage nobody labelled is taught as equally like all, so that none is offered for its like."""
        targets.parasite[slots], targets.sorts[slots] = 1, 0
        if self._stages:
            staged = np.arange(self._stages) == thing.stage
            targets.sorts[slots, : self._stages] = (
                _UNSTAGED_WEIGHT / self._stages if thing.stage == NO_STAGE else staged
            )
        if self._species and thing.species != NO_SPECIES:
            targets.sorts[slots, self._stages + thing.species] = 1

    def _bag(self, distance: Floats, size: Floats, radius_um: float) -> NDArray[np.intp]:
        if self._anchored:
            # As in YOLOv3: the anchor of the most similar shape, in the cell that holds the centre.
            overlap = np.minimum(self._anchors, size).prod(axis=1)
            likeness = overlap / (self._anchors.prod(axis=1) + size.prod() - overlap)
            return np.array([np.where(likeness == likeness.max(), distance, np.inf).argmin()])
        nearest = np.argsort(distance)[:BAG]
        return nearest[: max(int((distance[nearest] < radius_um).sum()), 1)]
