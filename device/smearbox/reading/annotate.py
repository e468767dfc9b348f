"""Copies of the fields, with what was found drawn on them."""

from collections.abc import Iterable
from pathlib import Path

import cv2

from smearbox.errors import SmearboxError
from smearbox.exam.terms import Label
from smearbox.reading.files import ANNOTATED_ENDING
from smearbox.reading.outcome import Sighting
from smearbox.vision.detection import Picture

_COLOURS = {Label.PARASITE: (0, 0, 230), Label.WBC: (200, 110, 0), Label.RBC: (60, 140, 0)}
_UNCOUNTED = (120, 120, 120)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class AnnotationError(SmearboxError):
    """An annotated picture cannot be saved."""


def annotate(picture: Picture, sightings: Iterable[Sighting], caption: str = "") -> Picture:
    """Suspects get a square and their score, and cells a circle. What is not in the tally is grey."""
    drawn = picture.copy()
    line_px = max(1, round(min(picture.shape[:2]) / 600))
    for sighting in sorted(sightings, key=lambda sighting: sighting.detection.label is Label.PARASITE):
        found = sighting.detection
        colour = _COLOURS[found.label] if sighting.counted else _UNCOUNTED
        x, y = map(round, found.centre)
        reach = round(max(found.box[2:]) / 2)
        if found.label is Label.PARASITE:
            reach += 4 * line_px
            cv2.rectangle(drawn, (x - reach, y - reach), (x + reach, y + reach), colour, line_px + 1)
            above = y - reach - 4 * line_px
            place = max(x - reach, 0), above if above > 10 * line_px else y + reach + 12 * line_px
            _write(drawn, f"{found.score:.2f} {found.stage or ''}", place, colour, line_px)
        else:
            cv2.circle(drawn, (x, y), reach, colour, line_px, cv2.LINE_AA)
    _write(drawn, caption, (12 * line_px, 36 * line_px), (0, 0, 0), 2 * line_px)
    return drawn


class AnnotatedFolder:
    """Saves under the source's name, with an ending that no original has."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._taken: set[str] = set()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise AnnotationError(f"The folder {folder} cannot be made: {error.strerror}.") from error

    def save(self, picture: Picture, source: Path, frame: int | None) -> None:
        name = stem = source.stem if frame is None else f"{source.stem}-{frame:06}"
        copy = 1
        while name.casefold() in self._taken:
            copy += 1
            name = f"{stem} ({copy})"
        self._taken.add(name.casefold())
        path = self._folder / f"{name}{ANNOTATED_ENDING}"
        try:
            path.write_bytes(cv2.imencode(".jpg", picture)[1].tobytes())
        except OSError as error:
            raise AnnotationError(f"{path} cannot be saved: {error.strerror}.") from error


def _write(picture: Picture, text: str, place: tuple[int, int], colour: tuple[int, int, int], line_px: int) -> None:
    # On a white rim, so that it can be read on any stain.
    cv2.putText(picture, text, place, _FONT, 0.42 * line_px, (255, 255, 255), 3 * line_px, cv2.LINE_AA)
    cv2.putText(picture, text, place, _FONT, 0.42 * line_px, colour, line_px, cv2.LINE_AA)
