"""Moving and focusing by the page's arrows, within the same bounds as a scan."""

from smearbox.station.autoscan.gearing import Gearing
from smearbox.station.autoscan.halts import Halt, Halted
from smearbox.station.autoscan.rig import Rig
from smearbox.station.autoscan.stage import Stage, within_bounds


class Arrows:
    """The bounds lie around where the arrows began. A sharp picture moves none, for it may be dust in the oil."""

    def __init__(self) -> None:
        self._place, self._focus_um = 0j, 0.0

    def move(self, rig: Rig, gearing: Gearing, pictures: complex, rise_um: float) -> None:
        """`pictures` is in widths and heights of the picture, to the right and down."""
        with rig.working():
            stage, size = Stage(rig, gearing, self._place, self._focus_um, rig.forwards), rig.shot().film_um
            place = self._place + complex(pictures.real * size.real, pictures.imag * size.imag)
            if not within_bounds(place, self._focus_um + rise_um):
                raise Halted(Halt.OUT_OF_BOUNDS)
            # A move that is cut short counts as made.
            self._place, self._focus_um = place, self._focus_um + rise_um
            stage.go(self._place, self._focus_um)
