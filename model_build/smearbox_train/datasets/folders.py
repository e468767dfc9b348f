"""The files of a set, in folders or in a zip, and which picture a label file speaks of."""

import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from smearbox.reading.files.finding import ANNOTATED_ENDING
from smearbox_train.datasets.fields import PICTURE_SUFFIXES, DatasetError

# The whole of COCO's own training labels is 470 MB, and a malaria set's are under 50.
MAX_LABEL_BYTES = 500_000_000

_PICTURE_FOLDER = re.compile(r"(jpeg)?images?|imgs?", re.IGNORECASE)
_LABEL_FOLDER = re.compile(r"labels?|annotations?([\W_].*)?", re.IGNORECASE)
# The VOC layout keeps lists of names and masks in these.
_CLUTTER = {"__MACOSX", "ImageSets", "SegmentationClass", "SegmentationObject"}
_SPLIT = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])")
# Label Studio puts eight hexadecimal digits before the name of an upload.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")


class Files:
    """The disk, or one zip as if it were a folder at its own path."""

    def __init__(self, archive: Path | None = None) -> None:
        self._members: dict[Path, zipfile.ZipInfo] = {}
        self._archive = zipfile.ZipFile(archive) if archive else None
        if archive and self._archive:
            self._root = zipfile.Path(self._archive)
            for member in self._archive.infolist():
                # PowerShell writes backslashes.
                name = member.filename.replace("\\", "/").lstrip("/")
                if not name.endswith("/"):
                    self._members[archive / name] = member

    def under(self, folder: Path) -> list[Path]:
        """The files at any depth, without hidden ones."""
        depth = len(folder.parts)
        found = self._members if self._archive else (path for path in folder.rglob("*") if path.is_file())
        return sorted(
            path
            for path in found
            if path.parts[:depth] == folder.parts
            and not any(part.startswith(".") or part in _CLUTTER for part in path.parts[depth:])
        )

    def inside(self, folder: Path) -> list[Path]:
        if self._archive:
            return sorted(path for path in self._members if path.parent == folder)
        return sorted(folder.glob("*"))

    def has(self, path: Path) -> bool:
        # Unlike Path.is_file, this does not raise on a name that is too long, such as a URL.
        return path in self._members if self._archive else os.path.isfile(path)  # noqa: PTH113

    def locate(self, path: Path) -> Path | zipfile.Path:
        return self._root / self._members[path].filename if path in self._members else path

    def content(self, path: Path) -> bytes:
        size = self._members[path].file_size if self._archive else path.stat().st_size
        if size > MAX_LABEL_BYTES:
            raise DatasetError(f"{path} is larger than the limit of {MAX_LABEL_BYTES // 10**6} MB. Export it in parts.")
        try:
            with self.locate(path).open("rb") as stream:
                return stream.read(size)
        # zipfile raises RuntimeError for a password and for a compression that it lacks.
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise DatasetError(f"{path} cannot be read: {error}") from error

    def text(self, path: Path) -> str:
        try:
            return self.content(path).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise DatasetError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES and not path.name.endswith(ANNOTATED_ENDING)


def pictures_in(folder: Path) -> list[Path]:
    return list(filter(is_picture, Files().under(folder)))


def twin_folders(folder: Path) -> Iterator[Path]:
    """The folders that hold the other half of a set: labels/train for images/train, and the reverse."""
    for above in (folder, *folder.parents):
        for this, other in ((_LABEL_FOLDER, _PICTURE_FOLDER), (_PICTURE_FOLDER, _LABEL_FOLDER)):
            if this.fullmatch(above.name):
                siblings = (sibling for sibling in above.parent.glob("*") if other.fullmatch(sibling.name))
                yield from (sibling / folder.relative_to(above) for sibling in siblings)


def is_layout_folder(name: str) -> bool:
    """Whether a folder is named for what it holds, and not for a slide."""
    return bool(_LABEL_FOLDER.fullmatch(name) or _PICTURE_FOLDER.fullmatch(name))


def splits_in(text: str) -> set[str]:
    return set(_SPLIT.findall(text.casefold()))


def pair_by_name(labels: Sequence[Path], pictures: Sequence[Path]) -> dict[Path, Path]:
    """Each label file's picture: beside it, in the twin folder, or else the only one of its name that is left."""

    def place(path: Path) -> tuple[str, ...]:
        return *(part.casefold() for part in path.parent.parts if not is_layout_folder(part)), path.stem.casefold()

    by_place = {place(picture): picture for picture in pictures}
    paired = {label: by_place[place(label)] for label in labels if place(label) in by_place}
    taken = set(paired.values())
    left: dict[str, list[Path]] = defaultdict(list)
    for picture in (picture for picture in pictures if picture not in taken):
        left[_bare(picture.stem)].append(picture)
    for label in (label for label in labels if label not in paired):
        found = left[_bare(label.stem)]
        if len(found) == 1 and splits_in(str(found[0].parent)) == splits_in(str(label.parent)):
            paired[label] = found.pop()
    return paired


class PictureFinder:
    """Finds the pictures that one label file names, often by their paths on another computer."""

    def __init__(self, files: Files, label_file: Path) -> None:
        self._files, self._label_file = files, label_file
        folder = label_file.parent
        self.root = folder.parent if _LABEL_FOLDER.fullmatch(folder.name) else folder
        self._by_name: dict[str, list[Path]] | None = None

    def find(self, name: str) -> Path | None:
        written = PurePosixPath(name.replace("\\", "/"))
        if self._files.has(exact := self._label_file.parent / written):
            return Path(os.path.normpath(exact))
        # Label Studio writes URLs, such as /data/local-files/?d=slide%201/a.jpg.
        url = PurePosixPath(unquote(str(written).split("?d=")[-1].split("?")[0]).replace("\\", "/"))
        return self._best(written) or self._best(url)

    def _best(self, written: PurePosixPath) -> Path | None:
        if self._by_name is None:
            self._by_name = defaultdict(list)
            for picture in filter(is_picture, self._files.under(self.root)):
                self._by_name[_bare(picture.name)].append(picture.relative_to(self.root))
        own = splits_in(self._label_file.stem)
        ranks: dict[tuple[int, bool, bool], list[Path]] = defaultdict(list)
        for picture in self._by_name.get(_bare(written.name), ()):
            splits = splits_in(str(picture.parent))
            shared = _shared_ending(picture.parts, written.parts)
            other_split = own and splits and not own & splits
            other_upload = not shared and all(_UPLOAD_PREFIX.match(path.name) for path in (picture, written))
            if shared > 1 or not (other_split or other_upload):
                # CVAT's instances_SUBSET.json goes with images/SUBSET.
                subset = self._label_file.stem.partition("_")[2] in picture.parts
                ranks[shared, subset, bool(own & splits)].append(self.root / picture)
        best = ranks[max(ranks)] if ranks else []
        if len(best) > 1:
            raise DatasetError(f"{self._label_file}: {written} may be {best[0]} or {best[1]}. Move the other away.")
        return best[0] if best else None


def _bare(name: str) -> str:
    return _UPLOAD_PREFIX.sub("", name.casefold())


def _shared_ending(these: Sequence[str], those: Sequence[str]) -> int:
    pairs: Iterable[tuple[str, str]] = zip(reversed(these), reversed(those), strict=False)
    same = [this.casefold() == that.casefold() for this, that in pairs]
    return [*same, False].index(False)
