"""What the motors' set-up found. It holds for one board and one set-up of the camera."""

import logging
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from smearbox.records.durable import write_durably
from smearbox.records.faults import storage_errors
from smearbox.station.autoscan.gearing import Gearing
from smearbox.station.bench.optics import Optics

log = logging.getLogger(__name__)


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    motors: str
    camera: str
    gearing: Gearing


class GearingFile:
    def __init__(self, data_dir: Path, motors: str, optics: Optics) -> None:
        self._path, self._motors, self._optics = data_dir / "motors.json", motors, optics
        self._stored: _Stored | None = None
        try:
            self._stored = _Stored.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            log.error("%s cannot be used, so the motors will be set up again: %s", self._path, error)

    @property
    def gearing(self) -> Gearing | None:
        stored = self._stored
        fits = stored and (stored.motors, stored.camera) == (self._motors, self._optics.set_up)
        return stored.gearing if stored and fits else None

    def keep(self, gearing: Gearing) -> None:
        stored = _Stored(motors=self._motors, camera=self._optics.set_up, gearing=gearing)
        with storage_errors():
            write_durably(self._path, stored.model_dump_json().encode())
        self._stored = stored

    def forget(self) -> None:
        self._stored = None
        with storage_errors():
            self._path.unlink(missing_ok=True)
