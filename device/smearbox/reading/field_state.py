"""What is kept of each counted field, so that later frames can be laid against it. Places are in coarse pixels."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from smearbox.errors import SmearboxError
from smearbox.vision.motion import Shift
from smearbox.vision.texture import Outline

# x, y, width, height.
Window = tuple[int, int, int, int]
# From a frame's own pixels to coarse ones, across and down.
Zoom = tuple[float, float]
# An earlier field's number, and this frame's shift from it.
Link = tuple[NonNegativeInt, Shift]

CORNER = np.dtype(("<f4", 2))
# `cut` marks an object that the frame's edge ran through.
OBJECT = np.dtype(
    [("key", "<i4"), ("place", "<f4", 2), ("size", "<f4"), ("score", "<f4")]
    + [(flag, "?") for flag in ("parasite", "counted", "cut")]
)
Objects = NDArray[Any]


class FieldStateError(SmearboxError):
    """A stored field cannot be laid back on the slide."""


class FieldState(BaseModel):
    """The film that was read is the part of the outline inside the `windows`.

    A sweep's frames overlap so much that only some keep their `relief`, the picture to recognise them by.
    """

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64", allow_inf_nan=False)

    version: Literal[1] = 1
    number: NonNegativeInt
    area_mm2: float = Field(ge=0)
    shape: tuple[PositiveInt, PositiveInt]
    links: tuple[Link, ...]
    windows: tuple[Window, ...]
    packed_outline: bytes = Field(min_length=CORNER.itemsize)
    packed_objects: bytes
    relief: bytes

    @field_validator("packed_outline", "packed_objects")
    @classmethod
    def _holds_whole_records(cls, packed: bytes, about: ValidationInfo) -> bytes:
        np.frombuffer(packed, CORNER if about.field_name == "packed_outline" else OBJECT)
        return packed

    @property
    def outline(self) -> Outline:
        return np.frombuffer(self.packed_outline, CORNER)

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        try:
            return cls.model_validate_json(stored)
        except ValidationError as error:
            raise FieldStateError("A stored field is damaged, or comes from a later version of smearbox.") from error
