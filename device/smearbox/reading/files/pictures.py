"""Picture files as people save them, as upright 8-bit colour.

Pillow reads the headers of JPEG, PNG, BMP and WebP, pi-heif reads HEIC, and tifffile reads TIFF. Pixels come straight
from the formats' own libraries where they can. Pillow would hold a second, larger copy, and keep only the top 8 bits
of a PNG's 16, which a 12-bit camera leaves nearly empty.
"""

import io
import logging
import struct
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path, PurePath
from typing import IO, cast

import cv2
import imagecodecs
import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile
from tifffile import TiffFile

from smearbox.reading.files.finding import (
    MAX_PIXELS,
    RAW_SUFFIXES,
    Source,
    TooLargeError,
    UnreadableError,
    check_pixels,
    open_source,
    size_in_bytes,
)
from smearbox.reading.files.pages import Page, from_rgb, grey_scale, known_orientation, scale_of_resolution, was_resized
from smearbox.reading.files.profiles import profile_of, to_srgb
from smearbox.reading.files.tiff import tiff_pages
from smearbox.vision.detection import Picture

# The most pixels, uncompressed, in three channels of 16 bits.
MAX_FILE_BYTES = 6 * MAX_PIXELS

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ROWS_AT_A_TIME = 256
# In bytes or in pixels. A smaller file is decoded from memory, which is quicker.
_LARGEST_HELD = 16 * 2**20
_PNG_DEPTH_AT = 24
_UM_PER_INCH = 25400
_CAMERA_TAGS = (ExifTags.Base.Make, ExifTags.Base.Model)
_SIZE_TAGS = (ExifTags.Base.ExifImageWidth, ExifTags.Base.ExifImageHeight)
_LENS_TAGS = (ExifTags.Base.FocalLength, ExifTags.Base.FocalLengthIn35mmFilm)
# What the libraries raise on a damaged file.
_DAMAGE = (
    *(OSError, SyntaxError, ValueError, TypeError, EOFError, ArithmeticError, LookupError, RuntimeError),
    *(AssertionError, AttributeError, struct.error, zlib.error, zipfile.BadZipFile, ImageCms.PyCMSError, cv2.error),
)


def read_picture(source: Source) -> Picture:
    """The one picture in a file, after EXIF rotation. Raises UnreadableError, or TooLargeError before any decoding."""
    with open_pages(source) as pages:
        if len(pages) > 1:
            raise UnreadableError(f"{source} holds several pictures. Save each as a file of its own.")
        return pages[0].read()


def read_header(source: Source) -> Page:
    """The size, rotation and scale of a file's first picture, which is not decoded."""
    with open_pages(source) as pages:
        return pages[0]


@contextmanager
def open_pages(source: Source) -> Iterator[list[Page]]:
    """The pictures in a file, of which only a TIFF has several. Reading one may raise UnreadableError too."""
    with ExitStack() as opened:
        file = opened.enter_context(open_source(source))
        if size_in_bytes(source) > MAX_FILE_BYTES:
            raise TooLargeError(f"{source} is over the limit of {MAX_FILE_BYTES / 10**9:g} GB. Save it as a JPEG.")
        with _explained(source):
            pages = _pages(source, file, opened)
            if not pages:
                raise EOFError("there is no picture in the file")
        for page in pages:
            check_pixels(source, *page.stored_size)
        yield [replace(page, decode=_explained(source)(page.decode)) for page in pages]


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    """Turns the libraries' errors into a message, which their warnings would bury."""
    for library in ("tifffile", "imagecodecs"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except UnidentifiedImageError as error:
        raise UnreadableError(
            f"{source} is damaged, or in a format that smearbox does not read, such as RAW. Save pictures as "
            "JPEG, HEIC, PNG, TIFF, BMP or WebP, and videos as MP4 or MOV."
        ) from error
    except MemoryError as error:
        raise TooLargeError(f"{source} does not fit into this computer's memory. Save it smaller.") from error
    except _DAMAGE as error:
        raise UnreadableError(f"{source} is cut short or damaged. Copy it again from the camera.") from error


def _pages(source: Source, file: IO[bytes], opened: ExitStack) -> list[Page]:
    start = file.read(12)
    file.seek(0)
    # Most RAW files are TIFFs, whose only finished picture is a preview.
    if start[:4] in _TIFF_SIGNATURES and PurePath(source.name).suffix.lower() not in RAW_SUFFIXES:
        # An OME file may name other files, which are read when their own turn comes.
        tiff = TiffFile(file, size=size_in_bytes(source), _multifile=False)
        return tiff_pages(source, opened.enter_context(tiff))
    if pi_heif.is_supported(start):
        return [_heic_page(source, file)]
    return [_pillow_page(source, file)]


def _heic_page(source: Source, file: IO[bytes]) -> Page:
    """The main picture. Its rotation is part of the format, so every viewer shows it upright."""
    heic = pi_heif.open_heif(file)
    if not heic.mode.startswith("RGB"):
        raise grey_scale(source)
    exif = Image.Exif()
    exif.load(heic.info.get("exif") or b"")
    profile = profile_of(heic.info, exif)

    def decode() -> Picture:
        # Opened anew, since the library keeps what it has decoded, and frees it with this object.
        file.seek(0)
        decoded = pi_heif.open_heif(file)
        return from_rgb(np.array(decoded), profile)

    return Page(heic.size, decode, 8 * heic.size[0] * heic.size[1] + size_in_bytes(source), optics=_optics(exif))


def _pillow_page(source: Source, file: IO[bytes]) -> Page:
    image = _open(file)
    if image.mode != "P" and Image.getmodebase(image.mode) == "L":
        raise grey_scale(source)
    # A phone's JPEG carries previews as further frames. Those are not fields.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise UnreadableError(f"{source} holds several pictures. Save each as a file of its own.")
    # A PNG's own method would decode it, to look for EXIF data behind the pixels, where the standard allows none.
    exif = Image.Image.getexif(image)
    return Page(
        image.size,
        *_decoder(source, file, image, profile_of(image.info, exif)),
        known_orientation(exif.get(ExifTags.Base.Orientation)),
        _scale(image, exif),
        _optics(exif),
    )


def _open(file: IO[bytes]) -> Image.Image:
    # Pillow's own limit would refuse a phone's photo. Ours is checked before any decoding.
    Image.MAX_IMAGE_PIXELS = None
    return Image.open(file, formats=("JPEG", "PNG", "BMP", "WEBP"))


def _scale(image: Image.Image, exif: Image.Exif) -> float | None:
    if was_resized(image.size, [exif.get_ifd(ExifTags.IFD.Exif).get(tag) for tag in _SIZE_TAGS]):
        return None
    across_um, down_um = (_UM_PER_INCH / float(dots) if dots else 0 for dots in image.info.get("dpi", (0, 0)))
    return scale_of_resolution(image.size, across_um, down_um)


def _optics(exif: Image.Exif) -> str:
    shot = exif.get_ifd(ExifTags.IFD.Exif)
    told = [exif.get(tag) for tag in _CAMERA_TAGS] + [shot.get(tag) for tag in _LENS_TAGS]
    # Phones write 0, 1 or nothing when they have not zoomed.
    zoom = shot.get(ExifTags.Base.DigitalZoomRatio)
    if isinstance(zoom, Real) and float(zoom) > 1.02:
        told.append(f"x{float(zoom):.1f}")
    return " ".join(str(value) for value in told if value)


def _decoder(
    source: Source, file: IO[bytes], image: Image.Image, profile: bytes | None
) -> tuple[Callable[[], Picture], int]:
    """The way to a file's pixels that takes the least memory, and how many bytes that is."""
    pixels, length = image.width * image.height, size_in_bytes(source)
    # Only OpenCV reads as it decodes, and only from a name that it can spell.
    streams = max(length, pixels) > _LARGEST_HELD and isinstance(source, Path) and str(source).isascii()

    def content() -> bytes:
        file.seek(0)
        return file.read()

    def streamed() -> Picture:
        into = np.empty((image.height, image.width, 3), np.uint8)
        if (picture := cv2.imread(str(source), into, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)) is None:
            raise EOFError("the picture cannot be decoded")
        to_srgb(cast(Picture, picture)[..., ::-1], profile)
        return cast(Picture, picture)

    def jpeg() -> Picture:
        _check_jpeg_end(content())
        return streamed() if streams else from_rgb(imagecodecs.jpeg8_decode(content(), outcolorspace="RGB"), profile)

    if isinstance(image, JpegImageFile):
        # A file of several scans is held as 16-bit coefficients until the last one.
        samples = [across * down for _, across, down, _ in image.layer]
        held = 2 * pixels * sum(samples) // max(samples) if "progressive" in image.info else 0
        if image.mode == "RGB":
            return jpeg, 3 * pixels + held + (0 if streams else length)
        return partial(_converted, file, profile), 8 * pixels + held
    if image.format == "WEBP":
        return lambda: from_rgb(imagecodecs.webp_decode(content(), hasalpha=False), profile), 7 * pixels + 3 * length
    file.seek(_PNG_DEPTH_AT)
    deep = image.format == "PNG" and file.read(1) == b"\x10"
    if streams and not deep:
        return streamed, 3 * pixels
    if image.format == "PNG":
        per_pixel = (4 if image.has_transparency_data else 3) * (2 if deep else 1)
        converted = 3 * pixels if per_pixel > 3 else 0
        return lambda: from_rgb(imagecodecs.png_decode(content()), profile), per_pixel * pixels + max(length, converted)
    return partial(_converted, file, None), 7 * pixels


def _check_jpeg_end(content: bytes) -> None:
    """libjpeg would make grey of what a cut file lacks. The search begins behind the thumbnail, which ends too."""
    at = 2
    while (marker := content[at + 1]) != 0xDA:
        is_segment = content[at] == 0xFF and marker not in (0x00, 0xFF)
        at += 2 + int.from_bytes(content[at + 2 : at + 4]) if is_segment else 1
    if content.rfind(b"\xff\xd9", at) < 0:
        raise EOFError("the picture has no end")


def _converted(file: IO[bytes], ink_profile: bytes | None) -> Picture:
    """A CMYK JPEG or a BMP, by way of Pillow."""
    image = _open(file)
    if ink_profile:
        ink, screen = ImageCms.ImageCmsProfile(io.BytesIO(ink_profile)), ImageCms.createProfile("sRGB")
        image = cast(Image.Image, ImageCms.profileToProfile(image, ink, screen, outputMode="RGB"))
    # In bands, since converting a phone's photo whole would hold three more copies of it.
    picture = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, _ROWS_AT_A_TIME):
        band = picture[top : top + _ROWS_AT_A_TIME]
        colours = image.crop((0, top, image.width, top + len(band))).convert("RGB")
        cv2.cvtColor(np.asarray(colours), cv2.COLOR_RGB2BGR, dst=band)
    return picture
