"""Turn a network's raw grids into detections."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.exam.terms import Film, Label
from smearbox.vision.bundle import Head, Layout
from smearbox.vision.detection import Detection
from smearbox.vision.normalise import View

# A network gives max(logit - LOGIT_FLOOR, 0), so its eight bits go to the scores that matter.
LOGIT_FLOOR = -6.0
_MAX_OVERLAP = 0.35
_NEIGHBOURS = np.ones((3, 3), np.uint8)

Floats = NDArray[np.float32]
# `scores0`, `boxes0`, `stages0`, `scores1`...: (rows, columns, anchors x values) for each head.
Grids = Mapping[str, Floats]


class _Found(NamedTuple):
    """Objects of one class. Centres and sizes are in the view's pixels."""

    scores: Floats
    centres: Floats
    sizes: Floats
    stages: NDArray[np.intp]

    def take(self, which: NDArray[np.intp] | NDArray[np.bool_]) -> "_Found":
        return _Found(self.scores[which], self.centres[which], self.sizes[which], self.stages[which])


def decode(grids: Grids, layout: Layout, view: View, min_scores: Mapping[Label, float]) -> list[Detection]:
    """The objects centred on the view's film, in the source's pixels, best first."""
    parasites, cells = (_find(grids, layout, view, label, min_scores[label]) for label in layout.classes)
    if layout.film is Film.THIN:
        parasites, cells = _into_host_cells(parasites, cells)
    detections = []
    for label, found in zip(layout.classes, (parasites, cells), strict=True):
        boxes = np.hstack([found.centres - found.sizes / 2 + view.origin, found.sizes]) * (view.source_px * 2)
        staged = layout.stages if label is Label.PARASITE else ()
        detections += [
            Detection(label, score, tuple(box), staged[stage] if staged else None)
            for score, box, stage in zip(found.scores.tolist(), boxes.tolist(), found.stages.tolist(), strict=True)
        ]
    return sorted(detections, key=lambda detection: -detection.score)


def _find(grids: Grids, layout: Layout, view: View, label: Label, min_score: float) -> _Found:
    peaks = [_peaks(grids, layout, index, label, min_score) for index in range(len(layout.heads))]
    found = _Found(*map(np.concatenate, zip(*peaks, strict=True)))
    height, width = view.lit.shape
    x, y = np.floor(found.centres).astype(int).T
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    found = found.take(inside & (view.lit[y.clip(0, height - 1), x.clip(0, width - 1)] > 0))
    boxes = np.hstack([found.centres - found.sizes / 2, found.sizes])
    return found.take(np.asarray(cv2.dnn.NMSBoxes(boxes.tolist(), found.scores.tolist(), 0, _MAX_OVERLAP), np.intp))


def _peaks(grids: Grids, layout: Layout, index: int, label: Label, min_score: float) -> _Found:
    head = layout.heads[index]
    raised = np.ascontiguousarray(_by_anchor(grids[f"scores{index}"], head)[..., layout.classes.index(label)])
    share = min(max(min_score, 1e-6), 1 - 1e-6)
    least = max(math.log(share / (1 - share)) - LOGIT_FLOOR, 1e-3)
    highest = cv2.dilate(raised.max(axis=2), _NEIGHBOURS)[..., None]
    at = rows, columns, anchors = np.nonzero((raised >= highest) & (raised >= least))
    boxes = _by_anchor(grids[f"boxes{index}"], head)[at]
    offsets = _sigmoid(boxes[:, :2]) if head.sigmoid_offsets else boxes[:, :2] + 0.5
    sizes_um = np.array(head.anchors_um, np.float32)[anchors] * np.exp(boxes[:, 2:].clip(-3, 3))
    stages = _by_anchor(grids[f"stages{index}"], head)[at].argmax(axis=1) if layout.stages else np.zeros_like(rows)
    centres = (np.stack([columns, rows], axis=1) + offsets) * head.stride
    return _Found(_sigmoid(raised[at] + LOGIT_FLOOR), centres, sizes_um / layout.um_per_px, stages)


def _into_host_cells(parasites: _Found, cells: _Found) -> tuple[_Found, _Found]:
    """Give each parasite its red cell's box, one to a cell. An infected cell is at least as sure as its parasite."""
    scores, centres, sizes = list(cells.scores), list(cells.centres), list(cells.sizes)
    infected: dict[int, int] = {}
    for index, centre in enumerate(parasites.centres):
        reach = np.hypot(*((cells.centres - centre) / cells.sizes).T)
        if len(reach) and reach.min() < 0.5:
            infected.setdefault(int(reach.argmin()), index)
        else:
            infected[len(scores)] = index
            scores.append(0)
            centres.append(centre)
            sizes.append(parasites.sizes[index])
    if not infected:
        return parasites, cells
    cells = _Found(np.array(scores, np.float32), np.array(centres), np.array(sizes), np.zeros(len(scores), np.intp))
    hosts, parasites = list(infected), parasites.take(np.array(list(infected.values())))
    cells.scores[hosts] = np.maximum(cells.scores[hosts], parasites.scores)
    return parasites._replace(centres=cells.centres[hosts], sizes=cells.sizes[hosts]), cells


def _by_anchor(grid: Floats, head: Head) -> Floats:
    return grid.reshape(*grid.shape[:2], len(head.anchors_um), -1)


def _sigmoid(logits: Floats) -> Floats:
    return (1 / (1 + np.exp(-logits))).astype(np.float32)
