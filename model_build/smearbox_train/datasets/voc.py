"""Pascal VOC, with the quirks of the Makerere and M5 sets."""

from functools import cache
from pathlib import Path
from xml.dom import pulldom
from xml.dom.minidom import Element
from xml.sax import SAXParseException, make_parser

from smearbox_train.datasets.fields import Dataset, DatasetError, Mark
from smearbox_train.datasets.folders import dataset_of, files_in, picture_size, pictures_in
from smearbox_train.datasets.marks import Marker

_PICTURE_FOLDERS = ("images", "jpegimages")


def read_voc(path: Path, marker: Marker) -> Dataset:
    """`path` holds XML files. Their pictures are beside them, or in the twin of an `Annotations` folder."""

    @cache
    def by_stem(folder: Path) -> dict[str, Path]:
        return {p.stem.casefold(): p for twin in _twins(folder) for p in pictures_in(twin)}

    marks = {}
    for file in files_in(path, [".xml"]):
        picture = by_stem(file.absolute().parent).get(file.stem.casefold())
        if picture is None:
            raise DatasetError(f"{file}: no picture of the same name is beside it or under Images.")
        marks[picture] = _read_objects(file, picture_size(picture), marker)
    return dataset_of(path, marks)


def _twins(folder: Path) -> list[Path]:
    return [folder] + [
        sibling / folder.relative_to(above)
        for above in (folder, *folder.parents)
        if above.name.casefold().startswith("annotation")
        for sibling in above.parent.iterdir()
        if sibling.name.casefold() in _PICTURE_FOLDERS
    ]


def _read_objects(file: Path, size: tuple[int, int], marker: Marker) -> list[Mark]:
    marks: list[Mark] = []
    parser = make_parser()
    try:
        with file.open("rb") as stream:
            # A byte at a time, so that the parser's line is the object's.
            events = pulldom.parse(stream, parser, bufsize=1)
            for event, node in events:
                if event == pulldom.START_ELEMENT and isinstance(node, Element) and node.tagName == "object":
                    where = f"{file}, line {parser.getLineNumber()}"  # type: ignore[attr-defined]
                    events.expandNode(node)  # type: ignore[arg-type]
                    corners = [_text(node, tag) for tag in ("xmin", "ymin", "xmax", "ymax")]
                    name = _text(node, "name") or _text(node, "label")
                    marks += marker.mark(where, name, corners, size, unsure=_text(node, "difficult") == "1")
            parser.close()  # type: ignore[attr-defined]
    except SAXParseException as error:
        raise DatasetError(f"{file}, line {error.getLineNumber()}: {error.getMessage()}.") from error
    return marks


def _text(node: Element, tag: str) -> str:
    found = node.getElementsByTagName(tag)
    return "".join(child.nodeValue or "" for child in found[0].childNodes).strip() if found else ""
