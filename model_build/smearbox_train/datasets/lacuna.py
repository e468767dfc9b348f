"""One CSV of boxes, as the Lacuna set has it."""

import csv
from pathlib import Path

from smearbox_train.datasets.fields import Dataset, DatasetError, Mark
from smearbox_train.datasets.folders import dataset_of, picture_size, pictures_in
from smearbox_train.datasets.marks import Marker

_COLUMNS = ("image_id", "class", "xmin", "ymin", "xmax", "ymax")


def read_lacuna(path: Path, marker: Marker) -> Dataset:
    """The pictures are anywhere under the CSV's folder."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    start, delimiter, header = _find_header(path, lines)
    pictures = {picture.name.casefold(): picture for picture in pictures_in(path.parent)}
    marks: dict[Path, list[Mark]] = {}
    rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    for row in rows:
        cells = [cell.strip() for cell in row]
        if not any(cells) or _names(cells) == header:
            continue
        where = f"{path}, line {start + rows.line_num}"
        if len(cells) <= max(map(header.index, _COLUMNS)) or any(cells[len(header) :]):
            raise DatasetError(f"{where}: expected {len(header)} values, found {len(cells)}.")
        image, name, *corners = (cells[header.index(column)] for column in _COLUMNS)
        if (picture := pictures.get(image.casefold())) is None:
            raise DatasetError(f"{where}: there is no picture {image!r} under {path.parent}.")
        marks.setdefault(picture, []).extend(marker.mark(where, name, corners, picture_size(picture)))
    return dataset_of(path, marks)


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            header = _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
            if set(_COLUMNS) <= set(header):
                return number, delimiter, header
    raise DatasetError(f"{path}, line 1: expected a header with {', '.join(_COLUMNS)}.")


def _names(cells: list[str]) -> list[str]:
    return ["_".join(cell.casefold().split()) for cell in cells]
