"""The gate that depends on the examination: is this the right kind of film, at the scale that it is read at?"""

from dataclasses import dataclass, replace
from statistics import median_low
from typing import cast

from smearbox.exam.terms import Film
from smearbox.reading.outcome import Hint
from smearbox.reading.registration.field_state import FieldState, Objects
from smearbox.vision.film_kind import Pattern, is_stained
from smearbox.vision.frame_gates import Reason, is_grey
from smearbox.vision.normalise import View
from smearbox.vision.objective import NUCLEUS_UM, Nucleus, NucleusRuler, is_red_cell_size, nuclei_in, red_cell_size
from smearbox.vision.texture import COARSE_UM_PER_PX, Texture

# A thick film is measured again when this much of a frame is new, so that few nuclei vote twice.
_NEW_ENOUGH = 0.7
# One field at another scale may be a glance through another objective, and a thick one may hold a clump.
_FIELDS_TO_STOP = {Film.THIN: 2, Film.THICK: 3}
# A scale that is just on the limit must not lift the verdict with every other field.
_PLAINLY_RIGHT = 0.24
# Blur alone never makes a cell look this much larger.
_BLURRED_BY_ZOOM = 1.6
# Measuring cells is slow. While all is well, this many fields pass between two that are measured.
_FIELDS_TRUSTED = {Film.THIN: 8, Film.THICK: 2}


@dataclass(frozen=True)
class Ruling:
    """What the gate says of a frame. It is set aside if there is a `reason`.

    `wrong_scale` is the verdict on the slide once this frame is among its fields. A frame that is `only_evidence`
    adds no film, and is kept so that the verdict is.
    """

    reason: Reason | None = None
    hint: Hint | None = None
    wrong_scale: float | None = None
    nuclei: tuple[Nucleus, ...] = ()
    only_evidence: bool = False


_NOT_A_FILM, _OTHER_FILM = Ruling(Reason.NOT_A_FILM), Ruling(Reason.WRONG_FILM)
_OTHER_OBJECTIVE = Ruling(Reason.WRONG_FILM, Hint.CHECK_OBJECTIVE)


class FilmGate:
    """The gate of one slide. Its verdict on the scale rests on the counted fields alone, so it follows an undo."""

    def __init__(self, film: Film) -> None:
        self._film = film
        self._after_field: list[tuple[NucleusRuler, float | None]] = [(NucleusRuler(), None)]
        self._unmeasured_share = 0.0
        self._wrong_in_a_row = self._trusted = 0

    @property
    def wrong_scale(self) -> float | None:
        return self._after_field[-1][1]

    def add(self, state: FieldState) -> None:
        ruler = self._after_field[-1][0].plus(state.nuclei, _cells_um(state.objects))
        self._after_field.append((ruler, state.wrong_scale))

    def remove_last(self) -> None:
        self._after_field.pop()

    def judge(self, view: View, texture: Texture, *, joined: bool, new_share: float) -> Ruling:
        """The ruling on a sharp frame. It is `joined` if it overlaps counted film, and `new_share` of it is new."""
        if self._film is Film.THIN:
            return self._judge_thin(view, texture, joined)
        return self._judge_thick(view, texture, joined, new_share)

    def judge_counted(self, ruling: Ruling, objects: Objects) -> Ruling:
        """The ruling on a frame that passed, now that its `objects` are known. White cells tell of the scale too."""
        if self._film is Film.THIN:
            return ruling
        wrong_scale = self._after_field[-1][0].plus(ruling.nuclei, _cells_um(objects)).wrong_scale
        # Only nuclei can lift a verdict.
        return replace(ruling, wrong_scale=wrong_scale or (None if ruling.nuclei else self.wrong_scale))

    def judge_blurred(self, view: View, texture: Texture) -> Ruling | None:
        """The ruling on a frame that looks soft only because it is magnified, which no focusing would cure."""
        if self._film is Film.THIN:
            size = red_cell_size(texture)
        else:
            sizes = [nucleus.diameter_um / NUCLEUS_UM for nucleus in nuclei_in(view, texture)]
            size = median_low(sizes) if sizes else None
        return self._at_wrong_scale(size) if size and size > _BLURRED_BY_ZOOM and is_stained(view, texture) else None

    def _judge_thick(self, view: View, texture: Texture, joined: bool, new_share: float) -> Ruling:
        ruler = self._after_field[-1][0]
        if ruler.sure:
            return _OTHER_OBJECTIVE
        self._unmeasured_share += new_share
        if joined and self._unmeasured_share < _NEW_ENOUGH:
            return Ruling()
        pattern = Pattern(texture)
        if not joined and (not is_stained(view, texture) or pattern.is_print):
            return _OTHER_FILM if pattern.plainly_red_cells and not is_grey(view.pixels) else _NOT_A_FILM
        if pattern.surely_thin:
            return _OTHER_FILM
        self._unmeasured_share, self._wrong_in_a_row = 0.0, 0
        if ruler.settled and not self.wrong_scale and self._trusted > 0:
            self._trusted -= 1
            return Ruling()
        self._trusted = _FIELDS_TRUSTED[self._film]
        return Ruling(nuclei=tuple(nuclei_in(view, texture)))

    def _judge_thin(self, view: View, texture: Texture, joined: bool) -> Ruling:
        in_doubt = self._wrong_in_a_row > 0 or self.wrong_scale is not None
        # What joins a thin film is thin film, however few its cells.
        if joined and not in_doubt:
            return Ruling()
        pattern = Pattern(texture)
        plain = pattern.plainly_red_cells
        if is_grey(view.pixels) if plain else not is_stained(view, texture):
            return _NOT_A_FILM
        if in_doubt or not (plain or self._is_trusted(pattern)):
            size = red_cell_size(texture)
            if size and not is_red_cell_size(size):
                return self._at_wrong_scale(size)
            if self.wrong_scale and not (abs(size - 1) < _PLAINLY_RIGHT if size else plain):
                return _OTHER_OBJECTIVE
            self._wrong_in_a_row, self._trusted = 0, _FIELDS_TRUSTED[self._film] if size else 0
        if plain or joined:
            return Ruling()
        if pattern.is_print:
            return _NOT_A_FILM
        return _OTHER_FILM if pattern.surely_thick else Ruling()

    def _is_trusted(self, pattern: Pattern) -> bool:
        self._trusted -= 1
        return self._trusted >= 0 and pattern.cells_explain_stain

    def _at_wrong_scale(self, size: float) -> Ruling:
        self._wrong_in_a_row += 1
        if self.wrong_scale or self._wrong_in_a_row < _FIELDS_TO_STOP[self._film]:
            return _OTHER_OBJECTIVE
        return Ruling(wrong_scale=size, only_evidence=True)


def _cells_um(objects: Objects) -> list[float]:
    """The widths of the counted cells that no edge cuts."""
    whole = objects["counted"] & ~objects["parasite"] & ~objects["cut"]
    return cast(list[float], (objects["size"][whole] * COARSE_UM_PER_PX).tolist())
