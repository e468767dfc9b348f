"""The microscope's calibration, and what is known of the dust on its camera."""

import hashlib
import logging
from collections import defaultdict
from pathlib import Path

from smearbox.errors import SmearboxError
from smearbox.exam.terms import Film
from smearbox.records.durable import write_durably
from smearbox.records.faults import storage_errors
from smearbox.station.sources import Source
from smearbox.vision.calibration import Calibration
from smearbox.vision.dust import DustWatch

log = logging.getLogger(__name__)


class Optics:
    """`calibration` is None until the box has been set up, for a scale is never guessed. `um_per_px` overrides it.

    `set_up` tells one calibration from any other, for what the box learns and measures holds for one alone.
    """

    def __init__(self, data_dir: Path, um_per_px: float | None = None) -> None:
        self._path = data_dir / "calibration.json"
        self.fixed = um_per_px is not None
        self.set_up = f"{um_per_px:g} um per pixel" if um_per_px else ""
        self.calibration = self._stored() if um_per_px is None else Calibration(um_per_px=um_per_px)
        # What one slide shows of the dust on the camera serves the next.
        self.dust: defaultdict[Film, DustWatch] = defaultdict(DustWatch)

    @property
    def source(self) -> Source:
        return Source(self.set_up, self.calibration)

    def adopt(self, calibration: Calibration) -> None:
        """Store a new calibration, and count with it from now on."""
        with storage_errors():
            write_durably(self._path, stored := calibration.to_json().encode())
        self.calibration, self.set_up = calibration, hashlib.sha256(stored).hexdigest()
        self.dust.clear()

    def _stored(self) -> Calibration | None:
        try:
            self.set_up = hashlib.sha256(stored := self._path.read_bytes()).hexdigest()
            return Calibration.from_json(stored.decode())
        except FileNotFoundError:
            return None
        except (OSError, ValueError, SmearboxError) as error:
            log.error("%s cannot be used, so the box must be set up again: %s", self._path, error)
            return None
