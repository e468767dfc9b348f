"""Match a model's detections with what a person marked in the same picture."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from smearbox.exam.terms import Film, Label, LifeStage
from smearbox.vision.detection import Box, Detection

# People draw very different boxes around the same kind of object, so centres are compared, not overlaps.
_REACH_UM = {Film.THICK: 2.5, Film.THIN: 4.0}


@dataclass(frozen=True)
class Mark:
    """A labelled object. `unsure`: the labeller could not tell. `rejected`: it is known not to be a `label`."""

    label: Label
    box: Box
    stage: LifeStage | None = None
    unsure: bool = False
    rejected: bool = False
    species: str | None = None

    @property
    def centre(self) -> tuple[float, float]:
        return self.box[0] + self.box[2] / 2, self.box[1] + self.box[3] / 2

    @property
    def size(self) -> float:
        return math.sqrt(self.box[2] * self.box[3])


def match(
    detections: Iterable[Detection], marks: Sequence[Mark], film: Film, um_per_px: float
) -> list[tuple[Detection, Mark | None]]:
    """The detections, best first, each with the mark that it found. A mark is found once, and a true one first."""
    free = {
        label: {m: (m.centre, max(_REACH_UM[film] / um_per_px, m.size / 2)) for m in marks if m.label is label}
        for label in Label
    }
    finds: list[tuple[Detection, Mark | None]] = []
    for detection in sorted(detections, key=lambda found: -found.score):
        unfound, centre = free[detection.label], detection.centre
        near = [mark for mark, (at, reach) in unfound.items() if math.dist(at, centre) <= reach]
        mark = min(near, key=lambda m: (m.rejected, m.unsure, math.dist(m.centre, centre)), default=None)
        if mark:
            del unfound[mark]
        finds.append((detection, mark))
    return finds
