"""Find parasites and blood cells in a picture of any size."""

import copy
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Self, cast

import cv2
import numpy as np

from smearbox.exam.terms import Label
from smearbox.vision.bundle import HEAD_FILE, Bundle, BundleError, Layout
from smearbox.vision.decode import Grids, decode
from smearbox.vision.detection import Box, Detection, Picture
from smearbox.vision.matching import Mark, match
from smearbox.vision.network import Int8Network, Network
from smearbox.vision.normalise import WHITE, View, normalise
from smearbox.vision.second_look import SecondLook

# Larger views are run in tiles, which bounds the network's memory. The margin is half of what one cell of a grid sees.
_TILE_PX, _MARGIN_PX = 896, 64
_POINTED_PX, _LEAST_POINTED_SCORE = 2 * _MARGIN_PX + 32, 0.05


class Proposer:
    """The lite-YOLO, which finds the cells and proposes parasites. `network_ms` is the last call's time in it."""

    def __init__(self, network: Network, layout: Layout) -> None:
        self.network_ms = 0.0
        self._network, self.layout = network, layout

    def find(self, view: View, min_scores: Mapping[Label, float]) -> list[Detection]:
        """Detections in the source's pixels, best first."""
        started = time.perf_counter()
        grids = _run_network(self._network, self.layout, view)
        self.network_ms = (time.perf_counter() - started) * 1000
        return decode(grids, self.layout, view, min_scores)


class Finder:
    """Both networks: the first proposes, and the second, if there is one, looks again. One thread at a time."""

    def __init__(self, proposer: Proposer, second_look: SecondLook | None) -> None:
        self.proposer, self.second_look = proposer, second_look

    def propose(self, view: View, min_scores: Mapping[Label, float]) -> list[Detection]:
        """The cells from their `min_scores`, and every parasite that could reach its own in the end."""
        if self.second_look:
            min_scores = {**min_scores, Label.PARASITE: self.second_look.card.proposed_from}
        return self.proposer.find(view, min_scores)

    def decide(self, view: View, proposals: Sequence[Detection], min_scores: Mapping[Label, float]) -> list[Detection]:
        """The proposals with their final scores, best first, as far as those reach `min_scores`."""
        if self.second_look:
            judged = self.second_look.judge(view, [found for found in proposals if found.label is Label.PARASITE])
            proposals = [found for found in proposals if found.label is not Label.PARASITE] + judged
        return sorted((found for found in proposals if found.score >= min_scores[found.label]), key=lambda d: -d.score)

    def find(self, view: View, min_scores: Mapping[Label, float]) -> list[Detection]:
        """Detections in the source's pixels, best first."""
        return self.decide(view, self.propose(view, min_scores), min_scores)


class Detector(Finder):
    """A bundle, ready to run: the box, `scan` and training all run one through this."""

    def __init__(self, bundle: Bundle, *, threads: int = 1) -> None:
        self.bundle = bundle
        network = Int8Network(bundle.network, threads=threads)
        _check_outputs(network, bundle.card)
        super().__init__(Proposer(network, bundle.card), SecondLook.of(bundle))

    @property
    def network_ms(self) -> float:
        return self.proposer.network_ms

    def with_head(self, head: bytes, sha256: str) -> Self:
        """The bundle `sha256`, which is this one with another head. The two share their networks."""
        other = copy.copy(self)
        other.bundle = Bundle(self.bundle.card, {**self.bundle.parts, HEAD_FILE: head}, sha256)
        other.second_look = self.second_look and self.second_look.with_head(head)
        return other

    def look(self, picture: Picture, um_per_px: float) -> View:
        return normalise(picture, um_per_px, self.bundle.card.um_per_px)

    def find(self, view: View, min_scores: float | Mapping[Label, float] | None = None) -> list[Detection]:
        """Detections in the source's pixels, best first: from `min_scores`, or else from the bundle's thresholds."""
        card = self.bundle.card
        least = card.thresholds if min_scores is None else min_scores
        return super().find(view, least if isinstance(least, Mapping) else dict.fromkeys(card.classes, least))

    def look_at(self, view: View, box: Box) -> Detection:
        """What the model makes of a place that was pointed to. Its score is 0 if the model proposes nothing there.

        The second look then takes the place itself, with the least first score that it ever meets.
        """
        card, pointed = self.bundle.card, Mark(Label.PARASITE, box)
        side, (x, y) = _POINTED_PX, np.divide(pointed.centre, view.source_px).astype(int).tolist()
        height, width = view.lit.shape
        left, top = max(min(x - side // 2, width - side), 0), max(min(y - side // 2, height - side), 0)
        proposals = self.propose(view.window(left, top, side, side), dict.fromkeys(card.classes, _LEAST_POINTED_SCORE))
        near = [
            found for found, mark in match(proposals, [pointed], card.film, view.um_per_px / view.source_px[0]) if mark
        ]
        seen = (
            near[0]
            if near
            else Detection(Label.PARASITE, card.second_look.proposed_from if card.second_look else 0, box)
        )
        (seen,) = self.decide(view, [seen], {Label.PARASITE: 0})
        return replace(seen, box=box, score=seen.score if near else 0)

    def detect(self, picture: Picture, um_per_px: float, min_score: float | None = None) -> list[Detection]:
        return self.find(self.look(picture, um_per_px), min_score)


def _check_outputs(network: Network, layout: Layout) -> None:
    side, values = 64, {"scores": len(layout.classes), "boxes": 4, "stages": len(layout.stages)}
    expected = {
        f"{kind}{index}": (side // head.stride, side // head.stride, len(head.anchors_um) * count)
        for index, head in enumerate(layout.heads)
        for kind, count in values.items()
        if count
    }
    grids = network([np.full((side, side, 3), WHITE, np.uint8)])
    if {name: grid.shape[1:] for name, grid in grids.items()} != expected:
        raise BundleError("The bundle's network does not have the outputs that its card describes.")


def _run_network(network: Network, layout: Layout, view: View) -> Grids:
    """The grids of a whole view."""
    height, width = view.lit.shape
    step = max(16, *(head.stride for head in layout.heads))
    padded = cast(
        Picture,
        cv2.copyMakeBorder(
            view.transmittance, 0, -height % step, 0, -width % step, cv2.BORDER_CONSTANT, value=(WHITE,) * 3
        ),
    )
    if padded.shape[0] * padded.shape[1] <= _TILE_PX**2:
        return {name: grid for name, (grid,) in network([padded]).items()}
    grids = {}
    for (rows, kept_rows), (columns, kept_columns) in product(*(_tiles(side, step) for side in padded.shape[:2])):
        tile = padded[rows, columns]
        for name, (grid,) in network([tile]).items():
            stride = tile.shape[0] // grid.shape[0]
            if name not in grids:
                shape = padded.shape[0] // stride, padded.shape[1] // stride, grid.shape[2]
                grids[name] = np.zeros(shape, np.float32)
            covered = grids[name][rows.start // stride :, columns.start // stride :][: len(grid), : grid.shape[1]]
            kept = np.s_[kept_rows // stride :, kept_columns // stride :]
            covered[kept] = grid[kept]
    return grids


def _tiles(length: int, step: int) -> Iterator[tuple[slice, int]]:
    """Equal, overlapping spans along one side, each with the margin that its predecessor saw better."""
    count = max(-(-(length - 2 * _MARGIN_PX) // (_TILE_PX - 2 * _MARGIN_PX)), 1)
    size = min(-(-(length + (count - 1) * 2 * _MARGIN_PX) // (count * step)) * step, length)
    for index in range(count):
        start = min(index * (size - 2 * _MARGIN_PX), length - size)
        yield slice(start, start + size), _MARGIN_PX if index else 0
