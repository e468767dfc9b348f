"""The second look: a pretrained trunk sees each proposed parasite again, cut from the source picture."""

import copy
import math
import threading
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.exam.terms import LifeStage
from smearbox.vision.bundle import HEAD_FILE, REFERENCE_FILE, TRUNK_FILE, Bundle, BundleError, SecondLookCard
from smearbox.vision.decode import Floats, Grids
from smearbox.vision.detection import Detection, Look, Picture
from smearbox.vision.network import Int8Network, Network
from smearbox.vision.normalise import WHITE, View, resample

# Each of the trunk's grids, and the rows and columns of it that lie over the suspect and not its neighbours.
MIDDLES = {"fine": slice(1, -1), "deep": slice(1, None)}
# What the first network's choice of stage adds to that stage's logit. The two err on different parasites.
_FIRST_STAGE_VOTE = 2.0


@dataclass(frozen=True)
class Opinion:
    """What both networks together make of one suspect. `stage_share` is the likeliest stage's part of all four."""

    score: float
    stage: LifeStage | None
    stage_share: float
    features: Floats
    first_score: float

    def revise(self, proposal: Detection) -> Detection:
        return replace(proposal, score=self.score, stage=self.stage, look=Look(self.first_score, self.features))


class SecondLook:
    """`head` has a row for each feature and one for the constant, and a column for the logit and for each stage.

    `reference` holds suspects of the training fields, by `reference_type`: parasites of each species, and
    look-alikes, whose species is empty. Any thread may call `judge`.
    """

    def __init__(
        self, card: SecondLookCard, stages: tuple[LifeStage, ...], trunk: Network, head: bytes, reference: bytes
    ) -> None:
        self.card, self._stages, self._trunk = card, stages, trunk
        self._one_at_a_time = threading.Lock()
        try:
            count = len(features_of(trunk(np.full((card.side_px, card.side_px, 3), WHITE, np.uint8))))
            self.head: Floats = np.frombuffer(head, "<f4").reshape(count + 1, 1 + len(stages))
            self.reference: NDArray[np.void] = np.frombuffer(reference, reference_type(count))
        except (KeyError, ValueError) as error:
            raise BundleError("The parts of the bundle's second look do not fit each other.") from error
        if not np.isfinite(self.head).all():
            raise BundleError("The head of the bundle's second look is damaged.")

    @classmethod
    def of(cls, bundle: Bundle, *, threads: int = 1) -> Self | None:
        """None for a bundle with only one network."""
        if not (card := bundle.card.second_look):
            return None
        trunk = Int8Network(bundle.parts[TRUNK_FILE], threads=threads)
        return cls(card, bundle.card.stages, trunk, bundle.parts[HEAD_FILE], bundle.parts[REFERENCE_FILE])

    def with_head(self, head: bytes) -> Self:
        """The same trunk, which the two share, under another head."""
        other = copy.copy(self)
        other.head = np.frombuffer(head, "<f4").reshape(self.head.shape)
        return other

    def crop(self, view: View, proposal: Detection) -> Picture:
        """The transmittance around a proposal, at the source's own sharpness. `view` is a whole frame, not a window."""
        side_px = self.card.side_px
        across = self.card.side_um / view.um_per_px
        x, y = (centre / size - across / 2 for centre, size in zip(proposal.centre, view.source_px, strict=True))
        lit, pixels, transmittance = (
            _square(plane, x, y, across) for plane in (view.lit, view.pixels, view.transmittance)
        )
        # The local white hardly changes across a crop, so one factor for each colour takes it out.
        factors = np.divide(cv2.mean(transmittance, lit)[:3], np.maximum(cv2.mean(pixels, lit)[:3], 1))
        source = _square(view.source, x * view.source_px[0], y * view.source_px[1], across * view.source_px[0])
        crop = cv2.transform(resample(source, (side_px, side_px)), np.diag(factors))
        if not lit.all():
            crop[cv2.resize(lit, (side_px, side_px)) < 255] = WHITE
        return cast(Picture, crop)

    def judge(self, crop: Picture, proposal: Detection) -> Opinion:
        with self._one_at_a_time:
            features = features_of(self._trunk(crop))
        logits = features @ self.head[:-1] + self.head[-1]
        shares = sigmoid(logits[1:] + [_FIRST_STAGE_VOTE * (stage is proposal.stage) for stage in self._stages])
        share = float(shares.max(initial=0) / max(shares.sum(), 1e-9))
        stage = self._stages[shares.argmax()] if self._stages and share >= self.card.stage_from else None
        score = sigmoid(self.card.first_weight * logit(proposal.score) + float(logits[0]))
        return Opinion(float(score), stage, share, features, proposal.score)


def features_of(grids: Grids) -> Floats:
    """The mean and the maximum of each channel, over the middle of each grid."""
    middles = [grids[name][middle, middle].reshape(-1, grids[name].shape[-1]) for name, middle in MIDDLES.items()]
    return np.concatenate([pooled for cells in middles for pooled in (cells.mean(axis=0), cells.max(axis=0))])


def reference_type(features: int) -> np.dtype[np.void]:
    return np.dtype([("species", "S16"), ("first_score", "<f4"), ("features", "<f2", features)])


def logit(score: float) -> float:
    share = min(max(score, 1e-6), 1 - 1e-6)
    return math.log(share / (1 - share))


def sigmoid(logits: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _square(plane: NDArray[np.uint8], x: float, y: float, side: float) -> NDArray[np.uint8]:
    """A square from its corner. What lies outside the plane is zero."""
    left, top, size = round(x), round(y), max(round(side), 1)
    inside = plane[max(top, 0) : max(top + size, 0), max(left, 0) : max(left + size, 0)]
    if inside.shape[:2] == (size, size):
        return inside
    square = np.zeros((size, size, *plane.shape[2:]), np.uint8)
    square[max(-top, 0) :, max(-left, 0) :][: len(inside), : inside.shape[1]] = inside
    return square
