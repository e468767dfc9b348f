"""What the box's pages work with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from flask import abort, current_app

from smearbox.appliance.host import Box, Host
from smearbox.hardware.button import Button


@dataclass(frozen=True)
class Parts:
    host: Host
    data_dir: Path
    buttons: Sequence[Button]
    health: Callable[[], Mapping[str, str]]

    @property
    def box(self) -> Box | None:
        return self.host if isinstance(self.host, Box) else None


def parts() -> Parts:
    found: Parts = current_app.extensions["box"]
    return found


def require_box() -> Box:
    """A laptop is never shut down, updated or given the time from the page."""
    return parts().box or abort(404)
