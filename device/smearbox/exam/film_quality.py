"""A thick film's quality in a microscopist's words, and why a film gives no negative."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from smearbox.exam.cues import Cue
from smearbox.exam.film_signs import ORDINARY_STAIN, SIGNS, FilmFault, Hindrance
from smearbox.exam.stretches import Stretch
from smearbox.exam.tally import Tally
from smearbox.exam.terms import Film

# A fault is the film's once this share of it shows it.
_COMMON_SHARE = 1 / 3
# Parasites are dark dots too, so deposit is only named where the dots outnumber the suspects this many times.
_DOTS_TO_A_SUSPECT = 3


@dataclass(frozen=True)
class FilmQuality:
    """`stain_strength` is the density of the white cells' nuclei, where that of ordinary film is 1."""

    stain_strength: float
    faults: tuple[FilmFault, ...]


def film_quality(tally: Tally) -> FilmQuality | None:
    """A thick film's quality, or None for a thin film, at a wrong scale, and until a few white cells are measured."""
    stretches = _telling(tally)
    if not (stained := [each for each in stretches if Cue.STAIN in each.cues]):
        return None
    stain = sum(each.area_mm2 * each.cues[Cue.STAIN] for each in stained) / _area_mm2(stained)
    return FilmQuality(round(math.exp(stain - ORDINARY_STAIN), 2), _faults(tally, stretches))


def latest_faults(tally: Tally) -> tuple[FilmFault, ...]:
    """The faults of the last few fields, which the reader may still put right."""
    return _faults(tally, _telling(tally)[-1:])


def latest_hindrance(tally: Tally) -> Hindrance | None:
    """Why the last few fields add nothing to a negative, if they do not."""
    return _hindrance(_telling(tally)[-1:])


def main_hindrance(tally: Tally) -> Hindrance | None:
    """Why the film gives no negative, if its quality is the cause."""
    return _hindrance(_telling(tally)) if tally.stretches.mostly_unchecked else None


def _telling(tally: Tally) -> Sequence[Stretch]:
    return tally.stretches.telling if tally.film is Film.THICK and not tally.wrong_scale else ()


def _faults(tally: Tally, stretches: Sequence[Stretch]) -> tuple[FilmFault, ...]:
    if not stretches:
        return ()
    least_mm2 = _COMMON_SHARE * _area_mm2(stretches)
    by_signs = defaultdict[tuple[int, ...], float](float)
    for each in stretches:
        by_signs[each.signs] += each.area_mm2
    shown = {
        sign.fault
        for number, sign in enumerate(SIGNS)
        if sum(area_mm2 for signs, area_mm2 in by_signs.items() if number in signs) >= least_mm2
    }
    dots = math.exp(max(each.cues.get(Cue.DOTS, 0) for each in stretches))
    if dots < _DOTS_TO_A_SUSPECT * len(tally.suspects) / tally.standard_fields:
        shown.discard(FilmFault.DEPOSIT)
    if FilmFault.DARK in shown:
        # Dark stain deepens every dot and fills the nuclei in, whatever the deposit and the focus.
        shown -= {FilmFault.DEPOSIT, FilmFault.FOCUS}
    return tuple(fault for fault in FilmFault if fault in shown)


def _hindrance(stretches: Sequence[Stretch]) -> Hindrance | None:
    if not (unchecked := [each for each in stretches if not each.loss.checked]):
        return None
    reach, hindrance = max(
        (sum(each.area_mm2 * sign.reach(each.cues) for each in unchecked) / _area_mm2(unchecked), sign.hindrance)
        for sign in SIGNS
    )
    if reach >= 1:
        return hindrance
    if not any(Cue.STAIN in each.cues for each in unchecked):
        return Hindrance.NO_CELLS
    # With the stain, the focus and the light all near the ordinary, the camera is what is left.
    return hindrance if reach >= 0.5 else Hindrance.PICTURE


def _area_mm2(stretches: Sequence[Stretch]) -> float:
    return sum(each.area_mm2 for each in stretches)
