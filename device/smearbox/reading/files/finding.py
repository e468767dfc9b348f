"""Which files a user means, and in which order."""

import os
import re
import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from smearbox.errors import SmearboxError

# Twice a phone's 108 megapixels, and more than its 200.
MAX_PIXELS = 250_000_000
ANNOTATED_ENDING, SHEET_ENDING = ".annotated.jpg", ".sheet.jpg"
PICTURE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif"}
# Slide scanners' and other names for a TIFF.
PICTURE_SUFFIXES |= {".svs", ".ndpi", ".scn", ".bif", ".qptiff", ".btf", ".tf8"}
RAW_SUFFIXES = {".dng", ".raw", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".rw2", ".raf"}

# A file, or a member of a zip file.
Source = Path | zipfile.Path

_VIDEOS = {".mp4", ".mov", ".m4v", ".3gp", ".avi", ".mkv", ".webm"}
# These are fields too, so they are reported as unreadable instead of being passed over like a note or a label file.
_OTHER_PICTURES = {".avif", ".jxl", ".jp2", ".gif", ".ppm", ".pgm", ".psd", ".czi", ".nd2", ".mrxs", ".vsi"}
_OTHER_VIDEOS = {".wmv", ".mpg", ".mpeg", ".mts", ".h264", ".mjpeg"}
_FIELDS = PICTURE_SUFFIXES | RAW_SUFFIXES | _VIDEOS | _OTHER_PICTURES | _OTHER_VIDEOS
_CLUTTER = {"thumbs.db", "desktop.ini", ".ds_store", "__macosx", "$recycle.bin", "system volume information"}


class UnreadableError(SmearboxError):
    """A file gives no picture that can be counted."""


class TooLargeError(UnreadableError):
    """A file is past a limit, and was not decoded."""


def list_sources(path: Path) -> list[Path]:
    """A file itself, or the pictures and videos directly inside a folder, in natural order."""
    try:
        if not path.is_dir():
            return [] if _is_clutter(path) else [path]
        inside = [file for file in path.iterdir() if _is_field(file)]
    except OSError as error:
        raise UnreadableError(f"{path} cannot be opened: {error.strerror}.") from error
    if not inside:
        advice = ""
        if folders := list_slides(path):
            example = (unread_folders(path) or folders)[0]
            advice = f", such as {example}, or add --slides if each folder in it is a slide"
        raise UnreadableError(f"{path} holds no pictures or videos. Give the folder that they are directly in{advice}.")
    return sorted(inside, key=natural_order)


def list_slides(study: Path) -> list[Path]:
    """The folders directly inside a study's, in natural order."""
    try:
        folders = [path for path in study.iterdir() if path.is_dir()]
    except OSError as error:
        raise UnreadableError(f"{study} cannot be opened as a folder: {error.strerror}.") from error
    shown = (path for path in folders if not path.name.startswith(".") and not _is_clutter(path))
    return sorted(shown, key=natural_order)


def unread_folders(slide: Path) -> list[Path]:
    """The folders in a slide's that hold pictures or videos, at any depth. They may be another film's or patient's."""

    def holds_fields(folder: Path) -> bool:
        return any(_is_field(Path(inside, name)) for inside, _, names in os.walk(folder) for name in names)

    return list(filter(holds_fields, list_slides(slide))) if slide.is_dir() else []


def about_unread(folder: Path) -> str:
    return f"The pictures in {folder} are not read. If they are of this slide, move them up beside its others."


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """Field 2 before field 10."""
    parts = re.split(r"(\d+)", (path.stem if is_field_name(path) else path.name).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def is_field_name(path: Path) -> bool:
    """Whether the name is that of a picture or a video, in a format that can be read or not."""
    return path.suffix.lower() in _FIELDS


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEOS


def size_in_bytes(source: Source) -> int:
    """The length of a file, or of a zip file's member once it is unpacked."""
    if isinstance(source, zipfile.Path):
        return source.root.getinfo(source.at).file_size
    return source.stat().st_size


@contextmanager
def open_source(source: Source) -> Iterator[IO[bytes]]:
    """The file, open for reading, if there is anything in it."""
    try:
        if isinstance(source, Path) and not stat.S_ISREG(source.stat().st_mode):
            raise UnreadableError(f"{source} is not a file.")
        if not size_in_bytes(source):
            raise UnreadableError(f"{source} is empty. Copy it again from the camera.")
        file = source.open("rb")
    except OSError as error:
        raise UnreadableError(f"{source} cannot be opened: {error.strerror}.") from error
    except (KeyError, RuntimeError, zipfile.BadZipFile) as error:
        raise UnreadableError(f"{source} cannot be unpacked: {error}.") from error
    with file:
        yield file


def check_pixels(source: Source, width: int, height: int, most: int = MAX_PIXELS) -> None:
    if width * height > most:
        raise TooLargeError(
            f"{source} has {width} x {height} pixels, and the limit is {most // 10**6} megapixels. "
            "Save it smaller, or in parts."
        )


def check_memory(source: Source, needed_bytes: int, most_bytes: float) -> None:
    if needed_bytes > most_bytes:
        raise TooLargeError(f"{source} is too large for its format. Save a picture as a plain JPEG, and a video in 4K.")


def _is_clutter(path: Path) -> bool:
    return path.name.lower() in _CLUTTER or path.name.startswith("._")


def _is_field(path: Path) -> bool:
    hidden, ours = path.name.startswith("."), path.name.endswith((ANNOTATED_ENDING, SHEET_ENDING))
    return is_field_name(path) and not (hidden or ours or path.is_dir())
