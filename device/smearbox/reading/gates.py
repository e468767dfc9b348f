"""The gate that depends on the examination: is this the right kind of film, under the calibrated objective?"""

from dataclasses import dataclass

from smearbox.exam.terms import Film
from smearbox.reading.outcome import Hint
from smearbox.vision.film_kind import Pattern, is_stained
from smearbox.vision.normalise import View
from smearbox.vision.objective import NucleusWatch, red_cells_changed_size
from smearbox.vision.quality import Reason, is_grey
from smearbox.vision.texture import Texture


@dataclass(frozen=True)
class Refusal:
    reason: Reason
    hint: Hint | None = None


_NOT_A_FILM, _OTHER_FILM = Refusal(Reason.NOT_A_FILM), Refusal(Reason.WRONG_FILM)
_OTHER_OBJECTIVE = Refusal(Reason.WRONG_FILM, Hint.CHECK_OBJECTIVE)


class FilmGate:
    def __init__(self, film: Film) -> None:
        self._film = film
        self._nuclei = NucleusWatch()
        self._new_share = 0.0

    def refusal(self, view: View, texture: Texture, *, joined: bool, new_share: float) -> Refusal | None:
        """`joined` says that the frame overlaps counted film, and `new_share` how much of it is new."""
        if self._film is Film.THIN:
            # What joins a thin film is thin film, however few its cells.
            return None if joined else _thin_refusal(view, texture)
        self._new_share += new_share
        if joined and self._new_share < 1 and not self._nuclei.changed_size:
            return None
        pattern = Pattern(texture)
        if not joined and (not is_stained(view, texture) or pattern.is_print):
            return _OTHER_FILM if pattern.plainly_red_cells and not is_grey(view.pixels) else _NOT_A_FILM
        if pattern.surely_thin:
            return _OTHER_FILM
        self._new_share = 0.0
        self._nuclei.observe(texture)
        return _OTHER_OBJECTIVE if self._nuclei.changed_size else None


def _thin_refusal(view: View, texture: Texture) -> Refusal | None:
    pattern = Pattern(texture)
    if pattern.plainly_red_cells:
        return _NOT_A_FILM if is_grey(view.pixels) else None
    if not is_stained(view, texture) or pattern.is_print:
        return _NOT_A_FILM
    if pattern.surely_thick:
        return _OTHER_FILM
    return _OTHER_OBJECTIVE if not pattern.cells_explain_stain and red_cells_changed_size(texture) else None
