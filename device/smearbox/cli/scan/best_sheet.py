"""A sheet of a slide's best suspects, which is what a person looks at first."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from smearbox.reading.scanner import ScannedField
from smearbox.vision.detection import Detection, Picture

# The reports' font, which has the letters of most file names.
_SHEET_FONT = Path(__file__).parents[2] / "reports/fonts/DejaVuSans.ttf"
_SHEET_COLUMNS, _TILE_PX, _GAP_PX, _LINE_PX = 6, 200, 12, 20
# Two red cells across, so that a suspect is seen with what lies around it.
_TILE_UM = 16.0


@dataclass(frozen=True)
class _SheetTile:
    score: float
    name: str
    picture: Picture


class BestSheet:
    """Keeps a cut-out of the clearest sight of each of a slide's best suspects and near misses, best first."""

    def __init__(self, size: int, threshold: float = 0.0) -> None:
        self.size, self._threshold = size, threshold
        self._tiles: dict[int, _SheetTile] = {}

    def add(self, field: ScannedField) -> None:
        picture, um_per_px = field.frame.picture, field.um_per_px
        if picture is None or not um_per_px:
            return
        for seen in field.suspects[: self.size]:
            found = seen.detection
            if seen.key not in self._tiles or found.score > self._tiles[seen.key].score:
                self._tiles[seen.key] = _SheetTile(found.score, field.frame.name, _cut_out(picture, found, um_per_px))
        for key, shared in field.same_dust.items():
            if tile := self._tiles.pop(key, None):
                self._tiles[shared] = max(tile, self._tiles.get(shared, tile), key=lambda each: each.score)
        self._tiles = dict(sorted(self._tiles.items(), key=lambda item: -item[1].score)[: self.size])

    def picture(self, title: str) -> Picture:
        step_x, step_y, top = _TILE_PX + _GAP_PX, _TILE_PX + _LINE_PX + _GAP_PX, 2 * _LINE_PX + 2 * _GAP_PX
        rows = math.ceil(len(self._tiles) / _SHEET_COLUMNS)
        sheet = Image.new("RGB", (_GAP_PX + _SHEET_COLUMNS * step_x, top + rows * step_y), "white")
        draw, font = ImageDraw.Draw(sheet), ImageFont.truetype(_SHEET_FONT, 13)
        says = "Unreviewed: a suspect is no parasite until a person has confirmed it."
        says += f" Each square is {_TILE_UM:g} um wide." if self._tiles else ""
        draw.text((_GAP_PX, _GAP_PX), _printable(title), "black", font.font_variant(size=16))
        draw.text((_GAP_PX, _GAP_PX + _LINE_PX + 2), says, "black", font)
        for rank, tile in enumerate(self._tiles.values()):
            x, y = _GAP_PX + rank % _SHEET_COLUMNS * step_x, top + rank // _SHEET_COLUMNS * step_y
            sheet.paste(Image.fromarray(tile.picture[..., ::-1]), (x, y))
            lead, name = f"{rank + 1}.  {tile.score:.2f}  ", _printable(tile.name)
            lead += "near miss  " * (tile.score < self._threshold)
            while font.getlength(lead + name) > _TILE_PX:
                name = "\N{HORIZONTAL ELLIPSIS}" + name[2:]
            draw.text((x, y + _TILE_PX + 2), lead + name, "black", font)
        return np.ascontiguousarray(np.asarray(sheet)[..., ::-1])


def _cut_out(picture: Picture, found: Detection, um_per_px: float) -> Picture:
    zoom = _TILE_PX * um_per_px / _TILE_UM
    x, y = found.centre
    to_tile = np.array([[zoom, 0, _TILE_PX / 2 - zoom * x], [0, zoom, _TILE_PX / 2 - zoom * y]])
    tile = cv2.warpAffine(picture, to_tile, (_TILE_PX, _TILE_PX), flags=cv2.INTER_CUBIC, borderValue=(235, 235, 235))
    # Ticks at the rim point at the suspect without touching it.
    middle, colour = _TILE_PX // 2, (0, 0, 230)
    for start, end in ((0, 10), (_TILE_PX - 11, _TILE_PX - 1)):
        cv2.line(tile, (start, middle), (end, middle), colour, 2)
        cv2.line(tile, (middle, start), (middle, end), colour, 2)
    return np.asarray(tile, np.uint8)


def _printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in name)
