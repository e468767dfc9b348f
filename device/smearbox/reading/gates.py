"""The gate that depends on the examination: is this the right kind of film, under the calibrated objective?"""

from dataclasses import dataclass

from smearbox.exam.terms import Film
from smearbox.reading.outcome import Advice
from smearbox.vision.film_kind import is_print, is_stained, pattern_of
from smearbox.vision.normalise import View
from smearbox.vision.objective import NucleusWatch, red_cells_changed_size
from smearbox.vision.quality import Reason
from smearbox.vision.texture import Texture

# With more of the field under cells of the right size, their size needs no search.
_PLAINLY_RED_CELLS = 0.17


@dataclass(frozen=True)
class Refusal:
    reason: Reason
    advice: Advice | None = None


_OTHER_OBJECTIVE = Refusal(Reason.WRONG_FILM, Advice.CHECK_OBJECTIVE)


class FilmGate:
    def __init__(self, film: Film) -> None:
        self._film = film
        self._nuclei = NucleusWatch()
        self._new_share = 0.0

    def refusal(self, view: View, texture: Texture, *, joined: bool, new_share: float) -> Refusal | None:
        """`joined` says that the frame overlaps counted film, and `new_share` how much of it is new."""
        if not joined and (not is_stained(view, texture) or is_print(texture)):
            return Refusal(Reason.NOT_A_FILM)
        if self._film is Film.THIN:
            # What joins a thin film is thin film, however few its cells.
            return None if joined else _thin_refusal(texture)
        self._new_share += new_share
        if joined and self._new_share < 1 and not self._nuclei.changed_size:
            return None
        if pattern_of(texture).surely_thin:
            return Refusal(Reason.WRONG_FILM)
        self._new_share = 0.0
        self._nuclei.observe(texture)
        return _OTHER_OBJECTIVE if self._nuclei.changed_size else None


def _thin_refusal(texture: Texture) -> Refusal | None:
    pattern = pattern_of(texture)
    if pattern.surely_thick:
        return Refusal(Reason.WRONG_FILM)
    return _OTHER_OBJECTIVE if pattern.red_cell_cover < _PLAINLY_RED_CELLS and red_cells_changed_size(texture) else None
