"""What is kept of each counted field, so that later frames can be laid against it. Places are in coarse pixels."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from smearbox.errors import SmearboxError
from smearbox.reading.registration.motion import Pose, Shift
from smearbox.vision.objective import Nucleus
from smearbox.vision.texture import Outline

# x, y, width, height.
Window = tuple[int, int, int, int]
# From a frame's own pixels to coarse ones, across and down.
Zoom = tuple[float, float]
# An earlier field's number, and this frame's pose in it.
Link = tuple[int, Pose]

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
    """A counted field. The film that it read is the part of its outline inside the `windows`.

    `links` hold its shift from each earlier field that it was laid on, and `turns` the rest of those poses, as two
    parts of a complex number. `nuclei` and `wrong_scale` are the film gate's. Version 1 has none of these three.
    A sweep's frames overlap so much that only some keep their `relief`, the picture to recognise them by.
    """

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64", allow_inf_nan=False)

    version: Literal[1, 2] = 2
    number: NonNegativeInt
    area_mm2: float = Field(ge=0)
    shape: tuple[PositiveInt, PositiveInt]
    links: tuple[tuple[NonNegativeInt, Shift], ...]
    turns: tuple[tuple[float, float], ...] = ()
    windows: tuple[Window, ...]
    packed_outline: bytes = Field(min_length=CORNER.itemsize)
    packed_objects: bytes
    relief: bytes
    nuclei: tuple[Nucleus, ...] = ()
    wrong_scale: PositiveFloat | None = None

    @field_validator("packed_outline", "packed_objects")
    @classmethod
    def _holds_whole_records(cls, packed: bytes, about: ValidationInfo) -> bytes:
        np.frombuffer(packed, CORNER if about.field_name == "packed_outline" else OBJECT)
        return packed

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.turns and (len(self.turns) != len(self.links) or (0, 0) in self.turns):
            raise ValueError("the turns do not suit the links")
        if any(nucleus.diameter_um <= 0 for nucleus in self.nuclei):
            raise ValueError("a nucleus has no size")
        return self

    @property
    def poses(self) -> list[Link]:
        turns = self.turns or [(1, 0)] * len(self.links)
        links = zip(self.links, turns, strict=True)
        return [(number, Pose(complex(*shift), complex(*turn))) for (number, shift), turn in links]

    @property
    def outline(self) -> Outline:
        return np.frombuffer(self.packed_outline, CORNER)

    @property
    def objects(self) -> Objects:
        return np.frombuffer(self.packed_objects, OBJECT)

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        try:
            return cls.model_validate_json(stored)
        except ValidationError as error:
            raise FieldStateError("A stored field is damaged, or comes from a later version of smearbox.") from error
