"""A suspect's other focal planes: the pictures taken before and after its own, while the stage stood still."""

from collections.abc import Iterable
from dataclasses import dataclass

from smearbox.records.fields import Field
from smearbox.records.suspects import StoredSuspect
from smearbox.vision.detection import Box

# A reader who rocks the focus in a sweep can store a great many.
_MOST_PLANES = 4


@dataclass(frozen=True)
class Plane:
    """A field whose picture shows a suspect's place at another focus, at `box`."""

    field: Field
    box: Box


class Stacks:
    """A slide's fields, which come in reading order, sorted into those that show the same film."""

    def __init__(self, fields: Iterable[Field]) -> None:
        self._corners_um: dict[int, complex] = {}
        self._stacks: dict[int, list[Field]] = {}
        stack: list[Field] = []
        corner_um = 0j
        for field in fields:
            if field.plane_x_um is None or field.plane_y_um is None:
                stack, corner_um = [], 0j
            else:
                corner_um += complex(field.plane_x_um, field.plane_y_um)
            stack.append(field)
            self._corners_um[field.id], self._stacks[field.id] = corner_um, stack

    def planes_of(self, sight: StoredSuspect) -> list[Plane]:
        """The other planes that have a picture of a suspect's place, those taken nearest to its own first."""
        stack = self._stacks[sight.field_id]
        own = next(index for index, field in enumerate(stack) if field.id == sight.field_id)
        others = sorted(
            (abs(index - own), index) for index, field in enumerate(stack) if field.picture and index != own
        )
        planes = (self._seen_in(stack[index], stack[own], sight.box) for _, index in others)
        return [plane for plane in planes if plane][:_MOST_PLANES]

    def _seen_in(self, other: Field, own: Field, box: Box) -> Plane | None:
        zoom = own.um_per_px / other.um_per_px
        shift = (self._corners_um[own.id] - self._corners_um[other.id]) / other.um_per_px
        x, y, width, height = box[0] * zoom + shift.real, box[1] * zoom + shift.imag, box[2] * zoom, box[3] * zoom
        inside = 0 <= x + width / 2 < other.width and 0 <= y + height / 2 < other.height
        return Plane(other, (x, y, width, height)) if inside else None
