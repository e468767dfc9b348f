"""Turn a label file's class names and corners into marks, whatever its format."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import BeforeValidator

from smearbox.exam.terms import Label, Stage
from smearbox_train.datasets.fields import DatasetError, Mark

_STAGES = {stage.value: stage for stage in Stage}
_LABELS = {
    **dict.fromkeys(("parasite", "plasmodium", "infected", "difficult", "rejected", *_STAGES), Label.PARASITE),
    **dict.fromkeys(("wbc", "white blood cell", "white cell", "leukocyte"), Label.WBC),
    **dict.fromkeys(("rbc", "red blood cell", "red cell", "uninfected"), Label.RBC),
}
_IGNORED = ("ignore", "neg")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


# Marks a word of a file that is read in any letter case.
ANY_CASE = BeforeValidator(lambda value: _plain(value) if isinstance(value, str) else value)


@dataclass
class Marker:
    """Makes one set's marks, and lists its bad boxes. `classes` maps the set's own class names to ours."""

    classes: Mapping[str, str] = field(default_factory=dict)
    bad_boxes: list[str] = field(default_factory=list)

    def mark(
        self,
        where: str,
        name: str,
        corners: Sequence[str | float | None],
        size: tuple[int, int],
        *,
        unsure: bool = False,
    ) -> list[Mark]:
        """The mark with corners (left, top, right, bottom) in a picture of `size`, or none where it is dropped."""
        word = _plain(name)
        word = _plain({_plain(theirs): ours for theirs, ours in self.classes.items()}.get(word, word))
        if word in _IGNORED:
            return []
        if word not in _LABELS:
            raise DatasetError(
                f"{where}: the class {name!r} is unknown. Map it in the set's `classes` to parasite, "
                f"{', '.join(_STAGES)}, wbc, rbc or ignore."
            )
        x0, y0, x1, y1 = (number(where, corner) for corner in corners)
        left, right = (min(max(x, 0), size[0]) for x in sorted((x0, x1)))
        top, bottom = (min(max(y, 0), size[1]) for y in sorted((y0, y1)))
        if right - left < 1 or bottom - top < 1:
            self.bad_boxes.append(f"{where}: empty or outside the picture, dropped")
            return []
        if x1 < x0 or y1 < y0:
            self.bad_boxes.append(f"{where}: inverted, mended")
        elif max(left - x0, top - y0, x1 - right, y1 - bottom) > 1:
            self.bad_boxes.append(f"{where}: partly outside the picture, cut")
        box = left, top, right - left, bottom - top
        return [Mark(_LABELS[word], box, _STAGES.get(word), unsure or word == "difficult", word == "rejected")]


def number(where: str, value: str | float | None) -> float:
    """A coordinate, also as a spreadsheet writes it: its last point or comma is the decimal one."""
    text = "".join(str(value).split())
    if re.fullmatch(r"[1-9]\d?,\d{3}", text):
        raise DatasetError(f"{where}: {text} may be thousands or a fraction. Save numbers without thousands marks.")
    try:
        result = float(re.sub(r"[.,](?=\d{3}[.,])", "", text).replace(",", "."))
    except ValueError:
        result = math.nan
    if not math.isfinite(result):
        raise DatasetError(f"{where}: expected a number, found {value or 'nothing'!r}.")
    return result
