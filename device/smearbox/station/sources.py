"""Where a slide's pictures come from."""

from dataclasses import dataclass
from enum import StrEnum

from smearbox.vision.calibration import Calibration

_PHONE, _FOLDERS = "photos ", "folders"


class SourceKind(StrEnum):
    CAMERA = "camera"
    PHONE = "phone"
    FOLDERS = "folders"


@dataclass(frozen=True)
class Source:
    """What the box learns and measures holds for one `set_up` alone, and a slide has that of its first field.

    Only the box's camera has a `calibration`. Any other picture brings its own scale.
    """

    set_up: str
    calibration: Calibration | None = None

    @property
    def kind(self) -> SourceKind:
        if self.set_up == _FOLDERS:
            return SourceKind.FOLDERS
        return SourceKind.PHONE if self.set_up.startswith(_PHONE) else SourceKind.CAMERA

    @property
    def phone(self) -> str | None:
        """A phone's name, if it has one."""
        return self.set_up.removeprefix(_PHONE) or None if self.kind is SourceKind.PHONE else None


FOLDERS = Source(_FOLDERS)


def phone_source(name: str | None) -> Source:
    return Source(_PHONE + (name or ""))
