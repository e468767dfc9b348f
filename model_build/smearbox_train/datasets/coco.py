"""COCO JSON, as the box, `scan`, CVAT, Label Studio and Roboflow write it."""

import math
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, FiniteFloat, NonNegativeInt, PositiveFloat, ValidationError

from smearbox.exam.terms import Film, Label, LifeStage
from smearbox_train.datasets.drawings import Drawing
from smearbox_train.datasets.fields import DatasetError
from smearbox_train.datasets.folders import Files, PictureFinder, is_layout_folder, splits_in
from smearbox_train.datasets.marks import ANY_CASE, Corners, Marker, Shape
from smearbox_train.datasets.segments import are_scattered, around_all, parts_of_mask, parts_of_polygons

_BLANK_IS_NONE = BeforeValidator(lambda value: value or None)


class _Info(BaseModel):
    description: Any = ""
    film: Annotated[Film, ANY_CASE] | None = None
    complete: frozenset[Annotated[Label, ANY_CASE]] | None = None


class _Image(BaseModel):
    id: int | str
    file_name: str
    # Label Studio leaves these null for a picture without marks.
    width: NonNegativeInt | None = None
    height: NonNegativeInt | None = None
    um_per_px: PositiveFloat | None = None
    group: str | int | None = None
    uninfected: bool = False


class _CvatAttributes(BaseModel):
    rotation: FiniteFloat = 0
    stage: Any = None


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None, _BLANK_IS_NONE] = None
    # Polygons, or a run-length mask.
    segmentation: list[list[FiniteFloat]] | list[FiniteFloat] | dict[str, Any] | None = None
    iscrowd: bool | None = False
    stage: Annotated[LifeStage, ANY_CASE] | None = None
    species: Any = None
    attributes: Annotated[_CvatAttributes | None, _BLANK_IS_NONE] = None


class _Category(BaseModel):
    id: int | str
    name: str


class _File(BaseModel):
    info: Annotated[_Info | None, _BLANK_IS_NONE] = None
    images: list[_Image]
    annotations: list[_Annotation] = []
    categories: list[_Category] = []


def read_coco(path: Path, files: Files, marker: Marker) -> list[Drawing]:
    file = _parse(path, files)
    info = file.info or _Info()
    if "model-labelled" in str(info.description).lower():
        marker.note("Files that are model-labelled, and repeat the model's mistakes until they are corrected", path)
    finder = PictureFinder(files, path)
    drawings: dict[str, Drawing] = {}
    named: dict[Path, str] = {}
    slides = _slide_folders(file.images)
    for image in file.images:
        as_written = Path(os.path.normpath(path.parent / image.file_name.replace("\\", "/")))
        picture = finder.find(image.file_name) or as_written
        if named.setdefault(picture, image.file_name) != image.file_name:
            raise DatasetError(
                f"{path}: {named[picture]} and {image.file_name} both lead to {picture}. One is missing."
            )
        if str(image.id) in drawings:
            raise DatasetError(f"{path}: two images have the id {image.id}.")
        drawings[str(image.id)] = Drawing(
            path,
            picture,
            size=(image.width, image.height) if image.width and image.height else None,
            um_per_px=image.um_per_px,
            group=slides.get(image.file_name, image.file_name) if image.group is None else str(image.group),
            complete=info.complete,
            uninfected=image.uninfected,
            film=info.film,
        )
    names = {str(category.id): category.name for category in file.categories}
    places = [f"{path}: annotations.{index}" for index in range(len(file.annotations))]
    parts = [_parts(where, item) for where, item in zip(places, file.annotations, strict=True)]
    # LabelMe makes one annotation of all of a class's outlines. In its files, two neighbours are two objects as well.
    per_class = Counter((item.image_id, item.category_id) for item in file.annotations)
    merges_classes = max(per_class.values(), default=0) == 1 and any(map(are_scattered, parts))
    for where, item, its_parts in zip(places, file.annotations, parts, strict=True):
        if str(item.image_id) not in drawings or str(item.category_id) not in names:
            raise DatasetError(f"{where}: there is no image {item.image_id} or no category {item.category_id}.")
        if several := len(its_parts) > 1 and (merges_classes or are_scattered(its_parts)):
            marker.note("Annotations that hold several objects, each of which got its own box", where)
        for corners in its_parts if several else [_corners(where, item, its_parts)]:
            drawings[str(item.image_id)].shapes.append(_shape(where, names[str(item.category_id)], item, corners))
    return list(drawings.values())


def _parse(path: Path, files: Files) -> _File:
    if not (text := files.text(path)).strip():
        raise DatasetError(f"{path} is empty. Export it again.")
    try:
        return _File.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "model_type" or first["loc"] == ("images",):
            raise DatasetError(f"{path} is not COCO: it has no list of images. Export COCO, YOLO or VOC.") from error
        raise DatasetError(f"{path}: {'.'.join(map(str, first['loc'])) or 'COCO'}: {first['msg']}.") from error


def _slide_folders(images: list[_Image]) -> dict[str, str]:
    """Labelling tools drop `group` but keep a study's folders. Pictures in several folders are grouped by those."""
    folders = {image.file_name: Path(image.file_name.replace("\\", "/")).parent for image in images}
    slides = {
        name: folder.as_posix()
        for name, folder in folders.items()
        if folder.name and not (is_layout_folder(folder.name) or splits_in(folder.name))
    }
    return slides if len(set(slides.values())) > 1 else {}


def _shape(where: str, name: str, item: _Annotation, corners: Corners) -> Shape:
    attributes = item.attributes or _CvatAttributes()
    # CVAT sets iscrowd on whatever was painted with a brush, which says nothing of doubt.
    painted = item.attributes is not None and isinstance(item.segmentation, dict)
    stage = item.stage or next((stage for stage in LifeStage if stage == str(attributes.stage).lower()), None)
    unsure = bool(item.iscrowd) and not painted
    return Shape(where, name, corners, unsure, stage, str(item.species) if item.species else None)


def _parts(where: str, item: _Annotation) -> list[Corners]:
    if isinstance(item.segmentation, dict):
        return parts_of_mask(where, item.segmentation)
    return parts_of_polygons(item.segmentation or [])


def _corners(where: str, item: _Annotation, parts: list[Corners]) -> Corners:
    if parts and not any(item.bbox or ()):
        return around_all(parts)
    if item.bbox is None:
        raise DatasetError(f"{where}: expected a bbox or a polygon.")
    x, y, width, height = item.bbox
    degrees = item.attributes.rotation if item.attributes else 0
    # CVAT writes a turned box as it was before it was turned about its centre.
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    wider, taller = (width * cos + height * sin - width) / 2, (width * sin + height * cos - height) / 2
    return x - wider, y - taller, x + width + wider, y + height + taller
