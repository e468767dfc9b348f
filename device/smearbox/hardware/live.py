"""A real camera as the station wants it: opened when needed, evenly exposed, and reopened after any fault."""

import logging
import time
from collections.abc import Callable
from typing import Protocol

import numpy as np

from smearbox.hardware.camera import CameraError, CameraFault
from smearbox.hardware.exposure import Exposure, corrected, white_of
from smearbox.vision.detection import Picture

log = logging.getLogger(__name__)

_FLAT_RANGE = 16
_COMPARED_ROWS = slice(None, None, 8)


class Sensor(Protocol):
    """One open camera. After a CameraError it is closed, and never used again."""

    @property
    def name(self) -> str: ...

    def capture(self, *, fresh: bool) -> Picture:
        """The next picture. A fresh one is exposed wholly after this call."""

    def expose(self, exposure: Exposure) -> None:
        """Hold this exposure, as far as the camera lets it be set."""

    def close(self) -> None: ...


class LiveCamera:
    def __init__(
        self,
        open_sensor: Callable[[], Sensor],
        *,
        name: str,
        retry_s: float = 1.0,
        frozen_s: float = 3.0,
        metering_s: float = 0.7,
    ) -> None:
        self.name = name
        self._open_sensor = open_sensor
        self._retry_s = retry_s
        self._frozen_s = frozen_s
        self._metering_s = metering_s
        self._sensor: Sensor | None = None
        self._exposure = Exposure()
        self._metered_at_s = 0.0
        self._last_rows: Picture | None = None

    def frame(self) -> Picture:
        return self._picture(fresh=False)

    def still(self) -> Picture:
        return self._picture(fresh=True)

    def close(self) -> None:
        if self._sensor:
            sensor, self._sensor = self._sensor, None
            sensor.close()

    def _picture(self, *, fresh: bool) -> Picture:
        try:
            sensor = self._sensor or self._open()
            picture = self._new_picture(sensor, fresh=fresh)
            self._meter(sensor, picture)
        except CameraError as error:
            if self._sensor:
                log.warning("%s: %s", self.name, error)
            self.close()
            time.sleep(self._retry_s)
            raise
        return picture

    def _open(self) -> Sensor:
        self._sensor = sensor = self._open_sensor()
        self.name = sensor.name
        log.info("Opened %s", self.name)
        self._expose(sensor, self._exposure)
        return sensor

    def _new_picture(self, sensor: Sensor, *, fresh: bool) -> Picture:
        """A sensor's noise makes every picture differ from the last. One that does not was exposed earlier."""
        deadline_s = time.monotonic() + self._frozen_s
        while _repeats((picture := sensor.capture(fresh=fresh))[_COMPARED_ROWS], self._last_rows):
            if time.monotonic() > deadline_s:
                raise CameraError(CameraFault.FROZEN, "The camera repeats one picture. Unplug it and plug it in again.")
        self._last_rows = picture[_COMPARED_ROWS].copy()
        return picture

    def _meter(self, sensor: Sensor, picture: Picture) -> None:
        # A new exposure takes several frames to show.
        if time.monotonic() - self._metered_at_s >= self._metering_s:
            self._metered_at_s = time.monotonic()
            if (exposure := corrected(self._exposure, white_of(picture))) != self._exposure:
                self._expose(sensor, exposure)

    def _expose(self, sensor: Sensor, exposure: Exposure) -> None:
        sensor.expose(exposure)
        self._exposure = exposure
        self._metered_at_s = time.monotonic()


def _repeats(rows: Picture, last_rows: Picture | None) -> bool:
    if last_rows is None or not np.array_equal(rows, last_rows):
        return False
    # With the lamp off, a working camera gives the same black again and again.
    return int(np.ptp(rows)) >= _FLAT_RANGE
