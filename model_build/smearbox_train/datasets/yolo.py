"""YOLO text files, as Roboflow and Ultralytics export them."""

from pathlib import Path

import yaml

from smearbox_train.datasets.fields import Dataset, DatasetError, Mark
from smearbox_train.datasets.folders import dataset_of, picture_size, pictures_in
from smearbox_train.datasets.marks import Marker, number

DESCRIPTION = "data.yaml"


def description_above(folder: Path) -> Path | None:
    """The data.yaml of an export that `folder` is, or is a split of."""
    nearby = (folder, *folder.absolute().parents[:2])
    return next((above / DESCRIPTION for above in nearby if (above / DESCRIPTION).is_file()), None)


def read_yolo(folder: Path, description: Path, marker: Marker) -> Dataset:
    """The pictures under `folder`. One without a label file holds nothing."""
    names = _class_names(description)
    return dataset_of(folder, {p: _read_labels(p, names, marker) for p in pictures_in(folder)})


def _class_names(description: Path) -> dict[str, str]:
    try:
        names = yaml.safe_load(description.read_bytes())["names"]
        return {str(k): str(v) for k, v in (names.items() if isinstance(names, dict) else enumerate(names))}
    except yaml.YAMLError as error:
        raise DatasetError(f"{description}: {error}") from error
    except (KeyError, TypeError) as error:
        raise DatasetError(f"{description}: expected `names`, the list of classes.") from error


def _read_labels(picture: Path, names: dict[str, str], marker: Marker) -> list[Mark]:
    parts = list(picture.absolute().with_suffix(".txt").parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    file = Path(*parts)
    size = picture_size(picture)
    marks = []
    for count, line in enumerate(file.read_text(encoding="utf-8-sig").splitlines() if file.exists() else [], 1):
        if not line.strip():
            continue
        where = f"{file}, line {count}"
        index, *values = line.split()
        if index not in names or len(values) != 4:
            raise DatasetError(f"{where}: expected a class number from {DESCRIPTION}, then x, y, width and height.")
        x, y, width, height = (number(where, value) * side for value, side in zip(values, size * 2, strict=True))
        marks += marker.mark(where, names[index], (x - width / 2, y - height / 2, x + width / 2, y + height / 2), size)
    return marks
