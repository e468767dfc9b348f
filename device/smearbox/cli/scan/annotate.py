"""Copies of the fields with what was found drawn on them."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.cli.scan.best_sheet import BestSheet
from smearbox.errors import SmearboxError
from smearbox.exam.terms import Label
from smearbox.reading.files.finding import ANNOTATED_ENDING, SHEET_ENDING
from smearbox.reading.files.frames import Frame
from smearbox.reading.outcome import Sighting
from smearbox.vision.detection import Detection, Picture

_COLOURS = {Label.PARASITE: (0, 0, 230), Label.WBC: (200, 110, 0), Label.RBC: (60, 140, 0)}
_UNCOUNTED = (120, 120, 120)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
# Above first, then below, to the sides and at the corners, each at growing distances.
_DIRECTIONS = ((0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1))
_FURTHEST_LABEL_HEIGHTS = 6

# Left, top, right and bottom.
Rectangle = tuple[int, int, int, int]


class AnnotationError(SmearboxError):
    """An annotated picture cannot be saved."""


def annotate(picture: Picture, sightings: Sequence[Sighting], caption: str = "") -> Picture:
    """Suspects get a square and their score, and cells a circle. What is not in the tally is grey.

    Nothing is drawn over a suspect or a label. Where a crowd leaves no room, the weakest suspects go without a score.
    """
    drawn = picture.copy()
    line_px = max(1, round(min(picture.shape[:2]) / 600))
    suspects = [seen for seen in sightings if seen.detection.label is Label.PARASITE]
    for seen in sightings:
        if (found := seen.detection).label is not Label.PARASITE:
            x, y = map(round, found.centre)
            cv2.circle(drawn, (x, y), round(max(found.box[2:]) / 2), _colour(seen), line_px, cv2.LINE_AA)
    squares = [_square(seen.detection, 4 * line_px) for seen in suspects]
    texts = [f"{seen.detection.score:.2f}" for seen in suspects]
    size = _text_size("0.00", line_px)
    places = place_labels(squares, size, picture.shape[:2])
    for seen, square, place in zip(suspects, squares, places, strict=True):
        cv2.rectangle(drawn, square[:2], square[2:], _colour(seen), line_px + 1)
        if place:
            near = np.clip(_middle(place), square[:2], square[2:]).tolist()
            cv2.line(drawn, near, _middle(place), _colour(seen), line_px, cv2.LINE_AA)
    for seen, text, place in zip(suspects, texts, places, strict=True):
        if place:
            _write(drawn, text, place, _colour(seen), line_px)
    if caption:
        taken = _mask(picture.shape[:2], [*squares, *filter(None, places)])
        width, height = _text_size(caption, 2 * line_px)
        rows = ((0, top, width, top + height) for top in range(0, len(picture) - height, height))
        if place := next((row for row in rows if not taken[_inside(row)].any()), None):
            _write(drawn, caption, place, (0, 0, 0), 2 * line_px)
    for seen in suspects:
        suspect = _inside(_square(seen.detection, 0))
        drawn[suspect] = picture[suspect]
    return drawn


def place_labels(squares: Sequence[Rectangle], size: tuple[int, int], shape: Sequence[int]) -> list[Rectangle | None]:
    """For each square the nearest place of that width and height that is clear of all squares and earlier labels."""
    taken = _mask(shape, squares)
    places: list[Rectangle | None] = []
    for square in squares:
        inside = (p for p in _around(square, size) if min(p) >= 0 and p[2] <= shape[1] and p[3] <= shape[0])
        places.append(place := next((place for place in inside if not taken[_inside(place)].any()), None))
        if place:
            taken[_inside(place)] = True
    return places


class AnnotatedFolder:
    """Saves under the source's name, with an ending that no original has.

    Each copy has a comment that stands for its source, so a later run replaces that source's copy and no other.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._saved: set[Path] = set()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise AnnotationError(f"The folder {folder} cannot be made: {error.strerror}.") from error

    def save_field(self, picture: Picture, frame: Frame) -> None:
        stem = frame.source.stem if frame.index is None else f"{frame.source.stem}-{frame.index:06}"
        self._save(picture, stem, ANNOTATED_ENDING, [frame.source])

    def save_sheet(self, sheet: BestSheet, title: str, sources: Iterable[Path]) -> None:
        self._save(sheet.picture(title), f"best-{sheet.size}", SHEET_ENDING, sources)

    def _save(self, picture: Picture, stem: str, ending: str, sources: Iterable[Path]) -> None:
        origin = hashlib.sha256(b"\0".join(os.fsencode(source.resolve()) for source in sources)).hexdigest().encode()
        jpeg = cv2.imencode(".jpg", picture)[1].tobytes()
        # A JPEG comment, right after the marker that starts the file.
        start = jpeg[:2] + b"\xff\xfe" + (len(origin) + 2).to_bytes(2) + origin
        paths = (self._folder / f"{stem}{f' ({copy})' if copy > 1 else ''}{ending}" for copy in count(1))
        try:
            path = next(path for path in paths if path not in self._saved and _is_free_for(path, start))
            self._saved.add(path)
            path.write_bytes(start + jpeg[2:])
        except OSError as error:
            raise AnnotationError(f"{self._folder / stem}{ending} cannot be saved: {error.strerror}.") from error


def _is_free_for(path: Path, start: bytes) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(start)) == start
    except FileNotFoundError:
        return True


def _colour(seen: Sighting) -> tuple[int, int, int]:
    return _COLOURS[seen.detection.label] if seen.counted else _UNCOUNTED


def _square(found: Detection, margin_px: int) -> Rectangle:
    x, y = map(round, found.centre)
    reach = round(max(found.box[2:]) / 2) + margin_px
    return x - reach, y - reach, x + reach, y + reach


def _around(square: Rectangle, size: tuple[int, int]) -> Iterator[Rectangle]:
    (x, y), (width, height) = _middle(square), size
    for gap in range(2, _FURTHEST_LABEL_HEIGHTS * height, max(height // 2, 1)):
        for across, down in _DIRECTIONS:
            left = x - width // 2 + across * (square[2] - x + gap + width // 2)
            top = y - height // 2 + down * (square[3] - y + gap + height // 2)
            yield left, top, left + width, top + height


def _middle(rectangle: Rectangle) -> tuple[int, int]:
    return (rectangle[0] + rectangle[2]) // 2, (rectangle[1] + rectangle[3]) // 2


def _inside(rectangle: Rectangle) -> tuple[slice, slice]:
    left, top, right, bottom = (max(side, 0) for side in rectangle)
    return slice(top, bottom), slice(left, right)


def _mask(shape: Sequence[int], rectangles: Iterable[Rectangle]) -> NDArray[np.bool_]:
    mask = np.zeros(shape, np.bool_)
    for rectangle in rectangles:
        mask[_inside(rectangle)] = True
    return mask


def _text_size(text: str, line_px: int) -> tuple[int, int]:
    (width, height), _ = cv2.getTextSize(text, _FONT, 0.42 * line_px, line_px)
    return width + 4 * line_px, height + 6 * line_px


def _write(picture: Picture, text: str, place: Rectangle, colour: tuple[int, int, int], line_px: int) -> None:
    # On white, so that it can be read on any stain.
    picture[_inside(place)] = 255
    start = place[0] + 2 * line_px, place[3] - 4 * line_px
    cv2.putText(picture, text, start, _FONT, 0.42 * line_px, colour, line_px, cv2.LINE_AA)
