"""The live view. It is made only when a phone asks for it, and once for all the phones that do."""

import cmath
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import cv2

from smearbox.exam.terms import Label
from smearbox.records.pictures import encode
from smearbox.vision.calibration import Calibration
from smearbox.vision.detection import Detection, Picture
from smearbox.vision.detector import Detector
from smearbox.vision.frame_gates import Quality, judge_live
from smearbox.vision.normalise import TooMuchFilmError, resample

_WIDTH_PX = 640
_QUALITY = 75
_SHORTEST_INTERVAL_S = 0.12
_STARVED_S, _OLDEST_S = 1.0, 3.0
# Until the scale is measured, the focus meter takes a frame to be as wide as most cameras' are at 100x.
_USUAL_FRAME_UM = 120.0
_SUSPECT_BGR, _CELL_BGR = (40, 30, 215), (140, 120, 10)
_GUIDE_BGR, _GUIDE_EDGE_BGR = (0, 225, 255), (30, 20, 20)
# Shares of the picture's shorter side. The ring leaves a red cell clear.
_RING, _ARROW = 0.09, 0.36


@dataclass(frozen=True)
class LivePicture:
    """`focus` is from 0 to 1."""

    jpeg: bytes
    focus: float | None
    made_at: float


class LiveView:
    def __init__(self, *, on_wanted: Callable[[], None]) -> None:
        self.wanted = False
        self._on_wanted = on_wanted
        self._latest: LivePicture | None = None
        self._interval_s = _SHORTEST_INTERVAL_S
        self._shown = threading.Condition()

    def latest(self, patience_s: float) -> LivePicture | None:
        """The latest picture, or None while the camera gives nothing: an old picture must not pass for the view."""
        with self._shown:
            if self._age_s() >= self._interval_s:
                self.wanted = True
                self._on_wanted()
                self._shown.wait(patience_s)
            return self._latest if self._age_s() < _OLDEST_S + self._interval_s else None

    @property
    def starved(self) -> bool:
        """Quick presses leave no turn for a live frame, and then their own pictures must stand in."""
        return self.wanted and self._age_s() > _STARVED_S

    def preview(
        self,
        frame: Picture,
        calibration: Calibration | None,
        detector: Detector | None,
        *,
        give_way: Callable[[], bool],
        sought_um: complex | None = None,
    ) -> Quality | None:
        """Show a frame that is not being counted. It is dropped between steps, as soon as it must `give_way`."""
        started = time.perf_counter()
        found: list[Detection] = []
        quality = None
        um_per_px = calibration.um_per_px if calibration and calibration.fits(frame) else None
        with suppress(TooMuchFilmError):
            quality = judge_live(frame, um_per_px or _USUAL_FRAME_UM / max(frame.shape[:2]))
            if detector and um_per_px and not give_way():
                found = detector.detect(frame, um_per_px)
        if not give_way():
            focus, cost_s = quality.focus if quality else None, time.perf_counter() - started
            sought_px = sought_um / um_per_px if um_per_px and sought_um is not None else None
            self.show(frame, found, focus, cost_s=cost_s, sought_px=sought_px)
        return quality

    def show(
        self,
        frame: Picture,
        detections: Sequence[Detection],
        focus: float | None,
        *,
        cost_s: float = 0,
        sought_px: complex | None = None,
    ) -> None:
        """`cost_s` went into finding the boxes. The next picture waits twice as long, which leaves presses room.

        `sought_px` is a place to point out, from the frame's middle.
        """
        zoom = min(1.0, _WIDTH_PX / max(frame.shape[:2]))
        small = resample(frame, (max(round(frame.shape[1] * zoom), 1), max(round(frame.shape[0] * zoom), 1))).copy()
        for detection in detections:
            _outline(small, detection, zoom)
        if sought_px is not None:
            _point_out(small, sought_px * zoom)
        picture = LivePicture(encode(small, _QUALITY), focus, time.monotonic())
        with self._shown:
            self._latest, self._interval_s, self.wanted = picture, max(_SHORTEST_INTERVAL_S, 2 * cost_s), False
            self._shown.notify_all()

    def _age_s(self) -> float:
        return time.monotonic() - self._latest.made_at if self._latest else float("inf")


def _point_out(picture: Picture, offset: complex) -> None:
    """A ring round a place that is in view, and else an arrow towards it. A dark edge shows both on any film."""
    height, width = picture.shape[:2]
    middle, side = complex(width, height) / 2, min(width, height)
    in_view = abs(offset.real) < width / 2 and abs(offset.imag) < height / 2
    reach = cmath.rect(_ARROW * side, cmath.phase(offset))
    for colour, thickness in (_GUIDE_EDGE_BGR, 5), (_GUIDE_BGR, 3):
        if in_view:
            cv2.circle(picture, _pixel(middle + offset), round(_RING * side), colour, 2 * thickness - 2, cv2.LINE_AA)
        else:
            tail, tip = _pixel(middle - reach / 3), _pixel(middle + reach)
            cv2.arrowedLine(picture, tail, tip, colour, 4 * thickness, cv2.LINE_AA, tipLength=0.3)


def _pixel(point: complex) -> tuple[int, int]:
    return round(point.real), round(point.imag)


def _outline(picture: Picture, detection: Detection, zoom: float) -> None:
    """A box round a suspect, a ring round a white cell and a dot on a red one, so that colour is not the only sign."""
    x, y = (round(px * zoom) for px in detection.centre)
    reach = round(max(detection.box[2:]) * zoom / 2) + 3
    if detection.label is Label.PARASITE:
        cv2.rectangle(picture, (x - reach, y - reach), (x + reach, y + reach), _SUSPECT_BGR, 2)
    elif detection.label is Label.WBC:
        cv2.circle(picture, (x, y), reach, _CELL_BGR, 2, cv2.LINE_AA)
    else:
        cv2.circle(picture, (x, y), 2, _CELL_BGR, cv2.FILLED, cv2.LINE_AA)
