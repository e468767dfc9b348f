"""Which scale each picture of a slide has."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smearbox.reading.files.frames import Frame, Framing
from smearbox.vision.scale import Scale, ScaleError, scale_from_red_cells

# The red cells of one slide give scales that differ by up to this much from field to field. More is another zoom.
ANOTHER_ZOOM = 1.2

# Frames that lie closer than this mostly show the same red cells.
_FRAMES_BETWEEN_MEASURES = 30
_LEAST_CELLS_OF_A_ZOOM = 30

# A picture file and its page, or a whole video.
_Shot = tuple[Path, int | None]


class MeasuredScale(NamedTuple):
    framing: Framing
    um_per_px: float
    red_cells: int


@dataclass(frozen=True)
class Scales:
    """The first of these that a picture has is its scale: one that the user gave for its size or for all sizes, the one
    in its file, the one that its red cells gave, and one that is `known` for its framing from earlier.
    """

    given: float | None = None
    given_for_size: Mapping[Framing, float] = field(default_factory=dict)
    known: Mapping[Framing, float] = field(default_factory=dict)
    _measured: Mapping[_Shot, MeasuredScale] = field(default_factory=dict, repr=False)

    @property
    def measured(self) -> list[MeasuredScale]:
        """Each scale that red cells gave, in the order of the pictures."""
        return list(dict.fromkeys(self._measured.values()))

    def of(self, frame: Frame) -> float | None:
        if frame.framing is None:
            return self.given
        measured = self._measured.get(_shot(frame))
        return self._told(frame) or (measured.um_per_px if measured else self.known.get(frame.framing))

    def given_for(self, size: Sequence[int]) -> float | None:
        return self.given_for_size.get(Framing.of(size)) or self.given

    def is_from_earlier(self, frame: Frame) -> bool:
        return frame.framing in self.known and not self._told(frame) and _shot(frame) not in self._measured

    def is_news(self, frame: Frame) -> bool:
        """Whether the frame's scale says something about its camera that neither its file nor `known` does."""
        return not frame.stated_um_per_px and not self.is_from_earlier(frame)

    def continuing(self, earlier: Mapping[Framing, float]) -> "Scales":
        """These scales, but with the `earlier` ones of the same slide where the red cells show no other zoom."""
        measured = {
            shot: scale._replace(um_per_px=earlier[scale.framing])
            for shot, scale in self._measured.items()
            if scale.framing in earlier and same_zoom(scale.um_per_px, earlier[scale.framing])
        }
        return replace(self, _measured={**self._measured, **measured})

    def with_red_cells(self, frames: Iterable[Frame]) -> "Scales":
        """These scales, and those of the thin film in `frames` for which nobody has told one."""
        found: dict[Framing, dict[_Shot, list[Scale]]] = defaultdict(lambda: defaultdict(list))
        latest = None
        for frame in frames:
            if frame.picture is not None and frame.framing and not self._told(frame):
                of_shot = found[frame.framing][_shot(frame)]
                if not (frame.filmed and (frame.index or 0) % _FRAMES_BETWEEN_MEASURES):
                    with suppress(ScaleError):
                        latest = scale_from_red_cells([frame.picture], latest)
                        of_shot.append(latest)
            del frame
        measured = {shot: scale for framing, shots in found.items() for shot, scale in _pooled(framing, shots).items()}
        return replace(self, _measured=measured)

    def _told(self, frame: Frame) -> float | None:
        return (self.given_for(frame.framing[:2]) if frame.framing else self.given) or frame.stated_um_per_px


def same_zoom(one: float, other: float) -> bool:
    """Whether two scales, or two sizes of one thing in pixels, can come from the same zoom."""
    return max(one, other) <= ANOTHER_ZOOM * min(one, other)


def _shot(frame: Frame) -> _Shot:
    return frame.source, None if frame.filmed else frame.index


def _pooled(framing: Framing, shots: Mapping[_Shot, list[Scale]]) -> dict[_Shot, MeasuredScale]:
    """Shots of one zoom share their median. One that shows too few red cells has the zoom of the shot before it."""
    zooms: list[list[_Shot]] = []
    last = 0.0
    for um_per_px, shot in sorted((_median(scales), shot) for shot, scales in shots.items() if scales):
        if um_per_px > ANOTHER_ZOOM * last:
            zooms.append([])
        zooms[-1].append(shot)
        last = um_per_px
    pooled = {}
    for zoom in zooms:
        scales = [scale for shot in zoom for scale in shots[shot]]
        pooled[MeasuredScale(framing, float(f"{_median(scales):.4g}"), sum(scale.measured for scale in scales))] = zoom
    enough = min(_LEAST_CELLS_OF_A_ZOOM, max((scale.red_cells for scale in pooled), default=0))
    own = {shot: scale for scale, zoom in pooled.items() if scale.red_cells >= enough for shot in zoom}
    if not own:
        return {}
    current = next(own[shot] for shot in shots if shot in own)
    return {shot: (current := own.get(shot, current)) for shot in shots}


def _median(scales: Sequence[Scale]) -> float:
    """Each picture has as much say as it has red cells."""
    return float(np.median(np.repeat([scale.um_per_px for scale in scales], [scale.measured for scale in scales])))
