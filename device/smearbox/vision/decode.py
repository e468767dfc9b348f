"""Turn a network's raw grids into detections."""

import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.exam.terms import Film, Label, LifeStage
from smearbox.vision.bundle import Layout
from smearbox.vision.detection import Detection
from smearbox.vision.normalise import View

# A network gives max(logit - LOGIT_FLOOR, 0), so its eight bits go to the scores that matter.
LOGIT_FLOOR = -6.0
_MAX_OVERLAP = 0.35
_NEIGHBOURS = np.ones((3, 3), np.uint8)

Floats = NDArray[np.float32]
# `scores0`, `boxes0`, `stages0`, `scores1`...: (rows, columns, anchors x values) for each head.
Grids = Mapping[str, Floats]


# Objects are the rows of one table, because a press is short enough for the number of NumPy calls to matter.
# Centres and sizes are in the view's pixels. The class is an index, and 0 is the parasite.
_CENTRE, _SIZE, _BOX, _SCORE, _CLASS, _STAGE = slice(0, 2), slice(2, 4), slice(0, 4), 4, 5, 6


def decode(grids: Grids, layout: Layout, view: View, min_scores: Mapping[Label, float]) -> list[Detection]:
    """The objects centred on the view's film, in the source's pixels, best first."""
    shares = [min(max(min_scores[label], 1e-6), 1 - 1e-6) for label in layout.classes]
    least = [max(math.log(share / (1 - share)) - LOGIT_FLOOR, 1e-3) for share in shares]
    found = np.concatenate([_peaks(grids, layout, index, least) for index in range(len(layout.heads))])
    # A parasite that the edge cuts is still a suspect. A cell counts only where its centre is.
    suspects, last = found[:, _CLASS] == 0, np.subtract(view.lit.shape[::-1], 1)
    found[suspects, _CENTRE] = found[suspects, _CENTRE].clip(0, last)
    found = _one_each(found[_on_film(found, view)])
    if layout.film is Film.THIN:
        parasites, red_cells, white_cells = (found[found[:, _CLASS] == kind] for kind in range(3))
        found = np.concatenate([_into_host_cells(parasites, red_cells), white_cells])
        found = found[np.argsort(-found[:, _SCORE], kind="stable")]
    boxes = np.add(_corner_boxes(found), (*view.origin, 0, 0)) * (view.source_px * 2)
    labels = map(layout.classes.__getitem__, found[:, _CLASS].astype(int).tolist())
    stages: list[LifeStage | None] = [None] * len(found)
    for at in np.flatnonzero(found[:, _CLASS] == 0) if layout.stages else ():
        stages[at] = layout.stages[int(found[at, _STAGE])]
    return list(map(Detection, labels, found[:, _SCORE].tolist(), zip(*boxes.T.tolist(), strict=True), stages))


def _peaks(grids: Grids, layout: Layout, index: int, least: Sequence[float]) -> Floats:
    head = layout.heads[index]
    scores = grids[f"scores{index}"]
    raised = scores.reshape(*scores.shape[:2], len(head.anchors_um), len(least))
    highest = cv2.dilate(raised.max(axis=2) if len(head.anchors_um) > 1 else scores, _NEIGHBOURS)
    at = np.flatnonzero((raised >= highest[:, :, None]) & (raised >= min(least)))
    at = at[raised.take(at) >= np.take(least, at % len(least))]
    rows, columns, anchors, classes = np.unravel_index(at, raised.shape)
    boxes = grids[f"boxes{index}"].reshape(-1, 4)[at // len(least)]
    found = np.zeros((len(at), _STAGE + 1), np.float32)
    found[:, 0], found[:, 1], found[:, _CLASS] = columns, rows, classes
    found[:, _CENTRE] += _sigmoid(boxes[:, :2]) if head.sigmoid_offsets else boxes[:, :2] + 0.5
    found[:, _CENTRE] *= head.stride
    found[:, _SIZE] = np.take(head.anchors_um, anchors, axis=0) / layout.um_per_px * np.exp(boxes[:, 2:].clip(-3, 3))
    found[:, _SCORE] = _sigmoid(raised.take(at) + LOGIT_FLOOR)
    if layout.stages:
        found[:, _STAGE] = grids[f"stages{index}"].reshape(-1, len(layout.stages))[at // len(least)].argmax(axis=1)
    return found


def _on_film(found: Floats, view: View) -> NDArray[np.bool_]:
    height, width = view.lit.shape
    x, y = np.floor(found[:, _CENTRE]).astype(np.intp).T
    return np.asarray((x >= 0) & (x < width) & (y >= 0) & (y < height) & (view.lit[y % height, x % width] > 0))


def _one_each(found: Floats) -> Floats:
    """Best first, without those that overlap a better one of their class."""
    if not len(found):
        return found
    classes = found[:, _CLASS].astype(np.int32)
    boxes = _corner_boxes(found).astype(np.float64)
    return found[cv2.dnn.NMSBoxesBatched(boxes, found[:, _SCORE], classes, 0, _MAX_OVERLAP)]  # type: ignore[arg-type]


def _into_host_cells(parasites: Floats, cells: Floats) -> Floats:
    """Give each parasite its red cell's box, one to a cell. An infected cell is at least as sure as its parasite."""
    hosted, hosts = np.zeros(len(parasites), np.bool_), np.zeros(len(parasites), np.intp)
    if len(parasites) and len(cells):
        across, down = ((cells[:, axis] - parasites[:, axis, None]) / cells[:, axis + 2] for axis in (0, 1))
        reach = across * across + down * down
        hosted, hosts = reach.min(axis=1) < 0.25, reach.argmin(axis=1)
    alone = parasites[~hosted]
    own_cells = alone.copy()
    own_cells[:, _CLASS] = 1
    hosts, best = np.unique(hosts[hosted], return_index=True)
    inside = parasites[hosted][best]
    inside[:, _BOX] = cells[hosts, _BOX]
    cells[hosts, _SCORE] = np.maximum(cells[hosts, _SCORE], inside[:, _SCORE])
    return np.concatenate([inside, alone, cells, own_cells])


def _corner_boxes(found: Floats) -> Floats:
    boxes = found[:, _BOX].copy()
    boxes[:, _CENTRE] -= boxes[:, _SIZE] / 2
    return boxes


def _sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logits)), np.float32)
