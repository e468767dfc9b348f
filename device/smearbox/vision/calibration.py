"""What the box knows about its microscope: the scale, the flat field and the eyepiece's circle."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Literal, Self, cast

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, field_validator

from smearbox.errors import SmearboxError
from smearbox.vision.detection import Picture
from smearbox.vision.frame_gates import Reason, judge, lighting_fault
from smearbox.vision.normalise import WHITE, View, normalise, resample
from smearbox.vision.scale import Scale, ScaleError, scale_from_red_cells
from smearbox.vision.texture import FINE_UM_PER_PX, Grey, texture_of

_FLAT_SIDE_PX = 800
_FLAT_FIELD_UM = 120.0
# Shallower marks on a flat field are its own noise.
_BLEMISH_DEPTH = 0.05
_MOST_BLEMISHED, _DUSTY = 0.03, 0.005
_LEAST_EVENNESS = 0.5
_RIM_SHARE = 0.3
_MOST_RIM_ERROR = 0.02
# The rim is half dark and fringed with colour.
_RIM_UM = 1.5
# A ring's chromatin dot is about 0.7 um across, and needs two pixels.
COARSEST_USABLE_UM_PER_PX = 0.35
_SCALE_TOLERANCE = 1.25
_CHECK_UM_PER_PX = FINE_UM_PER_PX / 2

_FLAT_FIELD_ADVICE = {
    Reason.DARK: "The picture is too dark for a flat field. Turn the lamp up.",
    Reason.BURNT_OUT: "The picture is too bright for a flat field. Turn the lamp down.",
    Reason.WRONG_FILM: "There is film in view. Move to clear glass for the flat field, or clean the camera.",
}


class CalibrationError(SmearboxError):
    """A set-up that fails. `reason` names a frame's fault: too dark, burnt out, or (`wrong-film`) not blank."""

    def __init__(self, message: str, reason: Reason = Reason.UNREADABLE) -> None:
        super().__init__(message)
        self.reason = reason


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64", allow_inf_nan=False)


class Circle(_Stored):
    """The eyepiece's field stop, in the camera's pixels."""

    x: float
    y: float
    radius: float = Field(gt=0)


class FlatField(_Stored):
    """A small, averaged picture of clear glass."""

    png: bytes = Field(repr=False)

    @field_validator("png")
    @classmethod
    def _decodes(cls, png: bytes) -> bytes:
        if not png or cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR) is None:
            raise ValueError("the flat field is no picture")
        return png

    def view(self) -> View:
        return _blank_view(cast(Picture, cv2.imdecode(np.frombuffer(self.png, np.uint8), cv2.IMREAD_COLOR)))

    def blemishes(self) -> Picture:
        """The transmittance of what is fixed in the light path, such as dust. It is WHITE elsewhere."""
        view = self.view()
        smooth = cv2.GaussianBlur(view.pixels, (5, 5), 0)
        glass = cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, np.ones((max(view.lit.shape) // 8 | 1,) * 2, np.uint8))
        glass = glass.clip(1) * np.median((smooth / glass.clip(1))[view.lit > 0], axis=0).clip(0.5)
        marked = ((smooth / glass).min(axis=2) < 1 - _BLEMISH_DEPTH).astype(np.uint8)
        near_a_mark = cv2.bitwise_and(cv2.dilate(marked, np.ones((5, 5), np.uint8)), view.lit)
        relative = (view.pixels / glass * WHITE).clip(WHITE / 8, WHITE)
        return np.where(near_a_mark[..., None] > 0, relative, WHITE).astype(np.uint8)


class Calibration(_Stored):
    """A microscope's set-up. `frame_size` is the camera's width and height at set-up."""

    version: Literal[1] = 1
    um_per_px: float = Field(gt=0)
    frame_size: tuple[PositiveInt, PositiveInt] | None = None
    flat: FlatField | None = None
    circle: Circle | None = None

    def fits(self, picture: Picture) -> bool:
        return self.frame_size in (None, picture.shape[1::-1])

    def to_json(self) -> str:
        return self.model_dump_json()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise CalibrationError("The stored calibration cannot be read. Set the microscope up again.") from error


class OpticsCorrection:
    """Applies a calibration's flat field and circle to one camera's views, at one working scale."""

    def __init__(self, calibration: Calibration, first: View) -> None:
        self._blemishes: Picture | None = None
        self._circle: Grey | None = None
        if calibration.flat and ((blemishes := calibration.flat.blemishes()) < WHITE).any():
            self._blemishes = cast(Picture, cv2.resize(blemishes, first.lit.shape[::-1]))
        if circle := calibration.circle:
            clear_radius = circle.radius - _RIM_UM / calibration.um_per_px
            x, y, radius = (round(value / first.source_px[0]) for value in (circle.x, circle.y, max(clear_radius, 0)))
            self._circle = cast(Grey, cv2.circle(np.zeros_like(first.lit), (x, y), radius, (255,), cv2.FILLED))

    def __call__(self, view: View) -> View:
        transmittance, lit = view.transmittance, view.lit
        if self._blemishes is not None:
            transmittance = cast(Picture, cv2.divide(transmittance, self._blemishes, scale=WHITE))
        if self._circle is not None:
            # Glare outside the eyepiece's circle can be bright enough to pass for film.
            lit = lit & self._circle
            transmittance = cast(Picture, cv2.copyTo(transmittance, lit, np.full_like(transmittance, WHITE)))
        return replace(view, transmittance=transmittance, lit=lit)


class Problem(StrEnum):
    """What the check before saving can find."""

    FRAME_SIZE = "frame-size"
    TOO_COARSE = "too-coarse"
    SCALE_DISAGREES = "scale-disagrees"
    NO_RED_CELLS = "no-red-cells"
    FIELD_UNUSABLE = "field-unusable"
    UNEVEN_LIGHT = "uneven-light"
    DUSTY = "dusty"

    @property
    def blocks(self) -> bool:
        return self not in (Problem.UNEVEN_LIGHT, Problem.DUSTY)


def calibrate(scale: Scale, blank: Sequence[Picture]) -> Calibration:
    """The calibration from a measured scale, and one or more frames of clear glass."""
    flat = take_flat_field(blank)
    height, width = blank[0].shape[:2]
    return Calibration(um_per_px=scale.um_per_px, frame_size=(width, height), flat=flat, circle=find_circle(blank[0]))


def take_flat_field(pictures: Sequence[Picture]) -> FlatField:
    """The flat field from frames of clear glass. If the slide moves between them, dirt on the glass drops out."""
    height, width = pictures[0].shape[:2]
    zoom = min(_FLAT_SIDE_PX / max(width, height), 1)
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    blank = np.median([resample(picture, size) for picture in pictures], axis=0).astype(np.uint8)
    if fault := lighting_fault(_blank_view(blank)):
        raise CalibrationError(_FLAT_FIELD_ADVICE[fault], fault)
    flat = FlatField(png=cv2.imencode(".png", blank)[1].tobytes())
    if _blemished_share(flat) > _MOST_BLEMISHED:
        raise CalibrationError(_FLAT_FIELD_ADVICE[Reason.WRONG_FILM], Reason.WRONG_FILM)
    return flat


def find_circle(picture: Picture) -> Circle | None:
    """The eyepiece's circle, which the frame may cut. None if the frame has no round edge."""
    view = _blank_view(picture)
    if not view.lit.any():
        return None
    brightness = cv2.GaussianBlur(view.pixels.max(axis=2), (5, 5), 0)
    bright = (brightness > _RIM_SHARE * brightness.max()).astype(np.uint8)
    contours, _ = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    edge = max(contours, key=cv2.contourArea, default=np.zeros((0, 2))).reshape(-1, 2).astype(np.float64)
    rim = edge[((edge > 0) & (edge < np.subtract(view.lit.shape[::-1], 1))).all(axis=1)]
    if len(rim) < min(view.lit.shape) / 4:
        return None
    # On a circle, x² + y² is linear in x and y.
    (x, y, _), *_ = np.linalg.lstsq(np.column_stack([2 * rim, np.ones(len(rim))]), (rim**2).sum(axis=1))
    radii = np.hypot(*(rim - (x, y)).T)
    if radii.std() > _MOST_RIM_ERROR * radii.mean() or radii.mean() > max(view.lit.shape):
        return None
    zoom = view.source_px[0]
    return Circle(x=(x + 0.5) * zoom, y=(y + 0.5) * zoom, radius=radii.mean() * zoom)


def check_calibration(calibration: Calibration, picture: Picture) -> tuple[Problem, ...]:
    """Try a calibration on a fresh field of a thin film. Save it only if no problem `blocks`."""
    if not calibration.fits(picture):
        return (Problem.FRAME_SIZE,)
    problems = [_field_problem(calibration.um_per_px, picture)]
    if flat := calibration.flat:
        view = flat.view()
        dim, bright = np.percentile(view.pixels[view.lit > 0][:, 1], (5, 95))
        problems.append(Problem.UNEVEN_LIGHT if dim < _LEAST_EVENNESS * bright else None)
        problems.append(Problem.DUSTY if _blemished_share(flat) > _DUSTY else None)
    return tuple(filter(None, problems))


def _field_problem(um_per_px: float, picture: Picture) -> Problem | None:
    if um_per_px > COARSEST_USABLE_UM_PER_PX:
        return Problem.TOO_COARSE
    try:
        measured = scale_from_red_cells([picture]).um_per_px
    except ScaleError:
        measured = None
    view = normalise(picture, measured or um_per_px, _CHECK_UM_PER_PX)
    if judge(view, texture_of(view)).reason:
        return Problem.FIELD_UNUSABLE
    if measured is None:
        return Problem.NO_RED_CELLS
    return None if 1 / _SCALE_TOLERANCE < measured / um_per_px < _SCALE_TOLERANCE else Problem.SCALE_DISAGREES


def _blank_view(picture: Picture) -> View:
    longest = max(picture.shape[:2])
    return normalise(picture, _FLAT_FIELD_UM / longest, _FLAT_FIELD_UM / min(longest, _FLAT_SIDE_PX))


def _blemished_share(flat: FlatField) -> float:
    marked = flat.blemishes().min(axis=2) < (1 - 2 * _BLEMISH_DEPTH) * WHITE
    return float(np.count_nonzero(marked) / cv2.countNonZero(flat.view().lit))
