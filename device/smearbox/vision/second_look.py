"""The second look: a small network sees each proposed parasite again, in a crop of its own."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.exam.terms import LifeStage
from smearbox.vision.bundle import HEAD_FILE, REFERENCE_FILE, TRUNK_FILE, Bundle, BundleError, SecondLookLayout
from smearbox.vision.decode import Floats
from smearbox.vision.detection import Detection, Look, Picture
from smearbox.vision.network import Int8Network, Network
from smearbox.vision.normalise import WHITE, View, resample

# The crops that are judged together, which bounds the memory that a crowded picture takes.
_BATCH = 64
_FALCIPARUM = "falciparum"


class SecondLook:
    """`head` has a row for each feature and one for the constant. Its columns are the logit, stages and species.

    `reference` holds suspects of the training fields, by `reference_type`: parasites of each species, and
    look-alikes, whose species is empty.
    """

    def __init__(
        self, card: SecondLookLayout, stages: tuple[LifeStage, ...], trunk: Network, head: bytes, reference: bytes = b""
    ) -> None:
        self.card, self._stages, self._trunk = card, stages, trunk
        try:
            count = self._features([np.full((card.side_px, card.side_px, 3), WHITE, np.uint8)]).shape[1]
            self.head: Floats = np.frombuffer(head, "<f4").reshape(count + 1, 1 + len(stages) + len(card.species))
            self.reference: NDArray[np.void] = np.frombuffer(reference, reference_type(count))
        except (KeyError, ValueError) as error:
            raise BundleError("The parts of the bundle's second look do not fit each other.") from error
        if not np.isfinite(self.head).all():
            raise BundleError("The head of the bundle's second look is damaged.")

    @classmethod
    def of(cls, bundle: Bundle) -> Self | None:
        """None for a bundle with only one network. A crop is too small to share between threads."""
        if not (card := bundle.card.second_look):
            return None
        trunk = Int8Network(bundle.parts[TRUNK_FILE])
        return cls(card, bundle.card.stages, trunk, bundle.parts[HEAD_FILE], bundle.parts[REFERENCE_FILE])

    def with_head(self, head: bytes) -> Self:
        """The same trunk, which the two share, under another head."""
        other = copy.copy(self)
        other.head = np.frombuffer(head, "<f4").reshape(self.head.shape)
        return other

    def judge(self, view: View, proposals: Sequence[Detection]) -> list[Detection]:
        """The proposals with the scores and the stages that both networks together give them."""
        batches = (proposals[first : first + _BATCH] for first in range(0, len(proposals), _BATCH))
        return [judged for batch in batches for judged in self._judge(view, batch)]

    def logits(self, features: Floats) -> Floats:
        return cast(Floats, features @ self.head[:-1] + self.head[-1])

    def stage_shares(self, logits: Floats) -> Floats:
        """For each row of logits, how likely each stage is."""
        return _softmax(logits[:, 1 : 1 + len(self._stages)])

    def _judge(self, view: View, proposals: Sequence[Detection]) -> list[Detection]:
        features = self._features([self.crop(view, proposal) for proposal in proposals])
        logits, firsts = self.logits(features), np.array([logit(proposal.score) for proposal in proposals])
        scores = sigmoid(self.card.first_weight * firsts + logits[:, 0]).tolist()
        stages: list[LifeStage | None] = [None] * len(proposals)
        if self._stages:
            shares = self.stage_shares(logits).tolist()
            stages = [self._stages[row.index(max(row))] if max(row) >= self.card.stage_from else None for row in shares]
        others: list[float | None] = [None] * len(proposals)
        if _FALCIPARUM in (species := self.card.species):
            others = (1 - _softmax(logits[:, -len(species) :])[:, species.index(_FALCIPARUM)]).tolist()
        return [
            Detection(proposal.label, score, proposal.box, stage, Look(proposal.score, row, other))
            for proposal, score, stage, row, other in zip(proposals, scores, stages, features, others, strict=True)
        ]

    def crop(self, view: View, proposal: Detection) -> Picture:
        """The transmittance around a proposal. Past the view's edge lies clear glass."""
        side, (height, width) = round(self.card.side_um / view.um_per_px), view.lit.shape
        (x, y), (across, down) = proposal.centre, view.source_px
        left = min(max(round(x / across) - view.origin[0], 0), width) - side // 2
        top = min(max(round(y / down) - view.origin[1], 0), height) - side // 2
        crop = view.transmittance[max(top, 0) : top + side, max(left, 0) : left + side]
        if crop.shape[:2] != (side, side):
            margins = (max(px, 0) for px in (-top, top + side - height, -left, left + side - width))
            crop = cast(Picture, cv2.copyMakeBorder(crop, *margins, cv2.BORDER_CONSTANT, value=(WHITE,) * 3))  # type: ignore[call-overload]
        return resample(crop, (self.card.side_px, self.card.side_px))

    def _features(self, crops: Sequence[Picture]) -> Floats:
        """The mean and the maximum of each channel, over the pooled part of each of the trunk's grids."""
        grids, pooled = self._trunk(crops), []
        for name, (first, last) in self.card.pooled.items():
            # One row for each cell of the grid, with all crops side by side: NumPy is quick only along long rows.
            cells = grids[name][:, first:last, first:last].transpose(1, 2, 0, 3)
            cells = cells.reshape(-1, len(crops) * cells.shape[-1])
            pooled += [np.full(len(cells), 1 / len(cells), np.float32) @ cells, cells.max(axis=0)]
        return np.concatenate([values.reshape(len(crops), -1) for values in pooled], axis=1)


def reference_type(features: int) -> np.dtype[np.void]:
    return np.dtype([("species", "S16"), ("first_score", "<f4"), ("features", "<f2", features)])


def logit(score: float) -> float:
    share = min(max(score, 1e-6), 1 - 1e-6)
    return math.log(share / (1 - share))


def sigmoid(logits: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _softmax(logits: Any) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return cast(Floats, odds / odds.sum(axis=1, keepdims=True))
