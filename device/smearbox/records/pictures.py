"""The fields' pictures: JPEG files with random names, so that those of two boxes never collide.

They are all that gives way when the card fills: those of closed examinations only, the least needed first. A
confirmed parasite's cut-out then moves into the database, and stays for good.
"""

import math
import secrets
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from smearbox.records.database import Database
from smearbox.records.durable import sync_folder, write_durably
from smearbox.records.faults import storage_errors
from smearbox.vision.detection import Box, Picture

# A picture stays for as long as its field has a suspect of this kind. The last kind must be decoded, so few go at once.
_REPRIEVES = {"verdict IS NOT NULL": math.inf, "verdict = 'confirmed'": math.inf, "FALSE": 5}
_QUALITY = 92
_CROP_PX = 288
# Room for a red cell and its neighbours' edges, or for a ring with the film around it.
_CROP_MARGIN = 1.7
_SMALLEST_CROP_UM = 11.0


def encode(picture: Picture, quality: int = _QUALITY) -> bytes:
    # A chromatin dot is told from deposit by its colour, and is only a few pixels wide.
    full_colour = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
    return cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, quality, *full_colour))[1].tobytes()


class Pictures:
    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir / "pictures"

    def path(self, name: str) -> Path:
        return self.folder / name[:2] / f"{name}.jpg"

    def names(self, prefix: str = "??") -> Iterator[str]:
        """The names of all pictures, or of those that start with two given hexadecimal digits."""
        return (path.stem for path in self.folder.glob(f"{prefix}/*.jpg"))

    def add(self, jpeg: bytes, name: str | None = None) -> str:
        """Store a picture safely, before any row names it."""
        name = name or secrets.token_hex(16)
        path = self.path(name)
        with storage_errors():
            for folder in (self.folder, path.parent):
                if not folder.exists():
                    folder.mkdir(mode=0o700, exist_ok=True)
                    sync_folder(folder.parent)
            write_durably(path, jpeg)
        return name

    def remove(self, name: str) -> None:
        with storage_errors():
            self.path(name).unlink(missing_ok=True)

    def read(self, name: str) -> Picture | None:
        """A stored picture, or None if it is gone."""
        path = self.path(name)
        return cast(Picture | None, cv2.imread(str(path))) if path.exists() else None

    def crop(self, name: str | None, box: Box, um_per_px: float, kept: bytes | None = None) -> bytes | None:
        """An enlarged square JPEG centred on `box`, from the field's picture or else from what was `kept` of it."""
        if name and (picture := self.read(name)) is not None:
            square = _cut_out(picture, box, um_per_px)
        elif kept:
            square = cast(Picture, cv2.imdecode(np.frombuffer(kept, np.uint8), cv2.IMREAD_COLOR))
        else:
            return None
        return encode(cv2.resize(square, (_CROP_PX, _CROP_PX), interpolation=cv2.INTER_CUBIC).astype("uint8"))


def give_up_pictures(database: Database, pictures: Pictures, most: int) -> int:
    """Remove the next pictures in line, oldest first, and say how many there were."""
    names: list[str] = []
    with database.write() as connection:
        for reprieve, at_once in _REPRIEVES.items():
            rows = connection.execute(
                f"""SELECT fields.id, picture, um_per_px FROM fields INDEXED BY fields_with_picture
                    CROSS JOIN slides ON slides.id = slide_id
                    CROSS JOIN examinations ON examinations.id = examination_id
                    WHERE picture IS NOT NULL AND NOT open
                      AND NOT EXISTS (SELECT 1 FROM suspects WHERE field_id = fields.id AND {reprieve})
                    ORDER BY fields.id LIMIT ?""",
                (min(most, at_once),),
            ).fetchall()
            if rows:
                for row in rows:
                    _keep_cut_outs(connection, pictures, row)
                ids, names = [(row["id"],) for row in rows], [row["picture"] for row in rows]
                connection.executemany("UPDATE fields SET picture = NULL, other_objects = '[]' WHERE id = ?", ids)
                break
    for name in names:
        pictures.remove(name)
    return len(names)


def remove_strays(database: Database, pictures: Pictures, prefix: str) -> None:
    """Remove the pictures under `prefix` that no field names, such as a power cut or a restore leaves behind."""
    with database.read() as connection:
        rows = connection.execute(
            "SELECT picture FROM fields WHERE picture BETWEEN :prefix AND :prefix || 'g'", {"prefix": prefix}
        )
        named = {picture for (picture,) in rows}
    for name in set(pictures.names(prefix)) - named:
        pictures.remove(name)


def _keep_cut_outs(connection: sqlite3.Connection, pictures: Pictures, field: sqlite3.Row) -> None:
    query = "SELECT id, x, y, width, height FROM suspects WHERE field_id = ? AND verdict = 'confirmed'"
    confirmed = connection.execute(query, (field["id"],)).fetchall()
    if confirmed and (picture := pictures.read(field["picture"])) is not None:
        for suspect_id, *box in confirmed:
            jpeg = encode(_cut_out(picture, tuple(box), field["um_per_px"]))
            connection.execute("UPDATE suspects SET cut_out = ? WHERE id = ?", (jpeg, suspect_id))


def _cut_out(picture: Picture, box: Box, um_per_px: float) -> Picture:
    x, y, width, height = box
    side = round(max(width * _CROP_MARGIN, height * _CROP_MARGIN, _SMALLEST_CROP_UM / um_per_px))
    centre = round(x + width / 2), round(y + height / 2)
    padded = cv2.copyMakeBorder(picture, side, side, side, side, cv2.BORDER_CONSTANT, value=(40, 40, 40))
    return cast(Picture, cv2.getRectSubPix(padded, (side | 1, side | 1), (centre[0] + side, centre[1] + side)))
