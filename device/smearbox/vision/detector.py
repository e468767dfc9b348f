"""Find parasites and blood cells in a picture of any size."""

import time
from collections.abc import Iterator, Mapping
from itertools import product
from typing import cast

import cv2
import numpy as np

from smearbox.exam.terms import Label
from smearbox.vision.bundle import Bundle, BundleError, Layout
from smearbox.vision.decode import Grids, decode
from smearbox.vision.detection import Detection, Picture
from smearbox.vision.network import Int8Network, Network
from smearbox.vision.normalise import WHITE, View, normalise

# Larger views are run in tiles, which bounds the network's memory. The margin is half of what one cell of a grid sees.
_TILE_PX, _MARGIN_PX = 896, 64


class Detector:
    """A bundle, ready to run. One thread at a time may use it. `network_ms` is the last call's time in the network."""

    def __init__(self, bundle: Bundle, *, threads: int = 1) -> None:
        self.bundle = bundle
        self.network_ms = 0.0
        self._network = Int8Network(bundle.network, threads=threads)
        self._check_outputs()

    def look(self, picture: Picture, um_per_px: float) -> View:
        return normalise(picture, um_per_px, self.bundle.card.um_per_px)

    def find(self, view: View, min_score: float | Mapping[Label, float] | None = None) -> list[Detection]:
        """Detections in the source's pixels, best first: from `min_score`, or else from the bundle's thresholds."""
        card = self.bundle.card
        least = card.thresholds if min_score is None else min_score
        min_scores = least if isinstance(least, Mapping) else dict.fromkeys(card.classes, least)
        started = time.perf_counter()
        grids = run_network(self._network, card, view)
        self.network_ms = (time.perf_counter() - started) * 1000
        return decode(grids, card, view, min_scores)

    def detect(self, picture: Picture, um_per_px: float, min_score: float | None = None) -> list[Detection]:
        return self.find(self.look(picture, um_per_px), min_score)

    def _check_outputs(self) -> None:
        card, side = self.bundle.card, 64
        values = {"scores": len(card.classes), "boxes": 4, "stages": len(card.stages)}
        expected = {
            f"{kind}{index}": (side // head.stride, side // head.stride, len(head.anchors_um) * count)
            for index, head in enumerate(card.heads)
            for kind, count in values.items()
            if count
        }
        grids = self._network(np.full((side, side, 3), WHITE, np.uint8))
        if {name: grid.shape for name, grid in grids.items()} != expected:
            raise BundleError("The bundle's network does not have the outputs that its card describes.")


def find_with(network: Network, layout: Layout, view: View, min_scores: Mapping[Label, float]) -> list[Detection]:
    """What `Detector.find` does, for a network that is not in a bundle."""
    return decode(run_network(network, layout, view), layout, view, min_scores)


def run_network(network: Network, layout: Layout, view: View) -> Grids:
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
        return network(padded)
    grids = {}
    for (rows, kept_rows), (columns, kept_columns) in product(*(_tiles(side, step) for side in padded.shape[:2])):
        tile = padded[rows, columns]
        for name, grid in network(tile).items():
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
