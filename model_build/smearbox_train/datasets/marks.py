"""Turn a label file's class names and corners into marks, whatever its format."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BeforeValidator

from smearbox.exam.terms import Label, LifeStage
from smearbox.vision.matching import Mark
from smearbox_train.datasets.fields import DatasetError

# Left, top, right and bottom.
Corners = tuple[float, float, float, float]

IGNORE = "ignore"
_STAGES = {stage.value: stage for stage in LifeStage}
CLASS_CHOICES = f"parasite, {', '.join(_STAGES)}, wbc, rbc or {IGNORE}"

_WHITE_CELLS = ("leukocyte", "leucocyte", "neutrophil", "lymphocyte", "monocyte", "eosinophil", "basophil")
_LABELS = {
    **dict.fromkeys(("parasite", "infected", "parasitized", "difficult", "rejected", *_STAGES), Label.PARASITE),
    **dict.fromkeys(("wbc", "white blood cell", "white cell", *_WHITE_CELLS), Label.WBC),
    **dict.fromkeys(("rbc", "red blood cell", "red cell", "erythrocyte", "uninfected"), Label.RBC),
}
_SPECIES = re.compile(r"\b(plasmodium|malaria|(p\.? ?)?(falciparum|vivax|ovale|malariae|knowlesi))\b")
# These are on every film, and the models learn them as background.
_BACKGROUND = ("platelet", "thrombocyte", "artefact", "artifact", "debri", "dirt", "dust", "background")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


# Marks a word of a file that is read in any letter case.
ANY_CASE = BeforeValidator(lambda value: _plain(value) if isinstance(value, str) else value)


def known_class(name: str) -> str | None:
    """Our word for a class, which may be plural or name a species: "P. vivax rings" is "ring"."""
    word = _plain(name)
    if _SPECIES.search(word):
        word = _SPECIES.sub("", word).strip() or "parasite"
    word = word.removesuffix("s")
    return word if word in (*_LABELS, *_BACKGROUND, IGNORE, "neg") else None


@dataclass(frozen=True)
class Shape:
    """One object as a label file has it. `where` is its file and line."""

    where: str
    name: str
    corners: Corners
    unsure: bool = False
    stage: LifeStage | None = None
    species: str | None = None


class Marker:
    """Makes one set's marks, and lists its bad boxes and what a user should know of how it was read."""

    def __init__(self, classes: Mapping[str, str]) -> None:
        """`classes` maps the set's own class names to ours."""
        self.classes = {_plain(theirs): ours for theirs, ours in classes.items()}
        self.bad_boxes: list[str] = []
        self._notes: dict[str, list[Path | str]] = defaultdict(list)

    def note(self, what: str, example: Path | str) -> None:
        self._notes[what].append(example)

    def notes(self) -> Iterator[str]:
        for what, examples in self._notes.items():
            yield f"{what}: {examples[0]}" + (f" and {len(examples) - 1} more." if examples[1:] else ".")

    def check_classes(self, shapes: Iterable[Shape]) -> None:
        """Refuses unknown classes, all at once. One may be a parasite, so none is passed over on a guess."""
        unknown: dict[str, str] = {}
        for shape in shapes:
            if (word := self._word(shape)) is None:
                unknown.setdefault(shape.name, shape.where)
            elif word in _BACKGROUND:
                self.note(f"Boxes of the class {shape.name!r}, which is taken as background", shape.where)
        if unknown:
            (name, where), *others = unknown.items()
            also = f", as are {', '.join(repr(other) for other, _ in others)}" if others else ""
            raise DatasetError(
                f"{where}: the class {name!r} is unknown{also}. Map it to {CLASS_CHOICES}, as in "
                f'--class "{name}={IGNORE}", or in a recipe\'s `classes`.'
            )

    def mark(self, shape: Shape, size: tuple[int, int]) -> Mark | None:
        """The shape's mark in a picture of `size`, unless it is ignored or dropped."""
        word = self._word(shape)
        if word is None or word not in _LABELS:
            return None
        x0, y0, x1, y1 = (round(corner, 6) for corner in shape.corners)
        left, right = (min(max(x, 0), size[0]) for x in sorted((x0, x1)))
        top, bottom = (min(max(y, 0), size[1]) for y in sorted((y0, y1)))
        if not (right - left >= 1 and bottom - top >= 1):
            self.bad_boxes.append(f"{shape.where}: empty or outside the picture, dropped")
            return None
        if x1 < x0 or y1 < y0:
            self.bad_boxes.append(f"{shape.where}: inverted, mended")
        elif max(left - x0, top - y0, x1 - right, y1 - bottom) > 1:
            self.bad_boxes.append(f"{shape.where}: partly outside the picture, cut")
        box = left, top, right - left, bottom - top
        stage = (_STAGES.get(word) or shape.stage) if _LABELS[word] is Label.PARASITE else None
        return Mark(_LABELS[word], box, stage, shape.unsure or word == "difficult", word == "rejected", shape.species)

    def _word(self, shape: Shape) -> str | None:
        return known_class(self.classes.get(_plain(shape.name), shape.name))


def corners_of(where: str, values: Iterable[str | float | None]) -> Corners:
    left, top, right, bottom = (number(where, value) for value in values)
    return left, top, right, bottom


def corners_around(outline: Sequence[float]) -> Corners:
    """The box around a polygon, given as x, y, x, y and so on."""
    return min(outline[::2]), min(outline[1::2]), max(outline[::2]), max(outline[1::2])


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
