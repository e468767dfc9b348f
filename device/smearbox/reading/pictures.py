"""Picture files as people save them, as upright 8-bit colour."""

import io
import struct
import warnings
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from PIL import Image, ImageCms, ImageFile, ImageOps, TiffImagePlugin, UnidentifiedImageError

from smearbox.reading.files import MAX_PIXELS, TooLargeError, UnreadableError, check_pixels, open_source
from smearbox.vision.detection import Picture

# The most pixels, uncompressed, in three channels of 16 bits.
MAX_FILE_BYTES = 6 * MAX_PIXELS
NEEDS_COLOUR = "Parasites are told from dirt by their colour: take the picture in colour, and save it so."

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
_SENSOR_BITS = (8, 10, 12, 14, 16)
_ROWS_AT_A_TIME = 256
# What Pillow raises on a damaged file.
_DAMAGE = (OSError, SyntaxError, ValueError, TypeError, EOFError, OverflowError, struct.error, ImageCms.PyCMSError)


def read_picture(path: Path) -> Picture:
    """The whole picture after EXIF rotation. Raises UnreadableError, or TooLargeError before any decoding."""
    # Pillow's own limit would refuse a phone's photo. Ours is checked below.
    Image.MAX_IMAGE_PIXELS = None
    with open_source(path) as file, warnings.catch_warnings(action="ignore"):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TooLargeError(f"{path} is larger than the limit of {MAX_FILE_BYTES / 10**9:g} GB. Save it as a JPEG.")
        try:
            with Image.open(file, formats=_FORMATS) as image:
                _check_header(path, image)
                return _decode_16_bits(image, file) if _has_16_bits(image) else _decode(image)
        except UnidentifiedImageError as error:
            raise UnreadableError(
                f"{path} is damaged, or in a format that smearbox does not read, such as HEIC or RAW. Save pictures as "
                "JPEG, PNG, TIFF, BMP or WebP, and videos as MP4 or MOV. On an iPhone, choose Settings > Camera > "
                "Formats > Most Compatible."
            ) from error
        except MemoryError as error:
            raise TooLargeError(f"{path} does not fit into this computer's memory. Save it smaller.") from error
        except (*_DAMAGE, cv2.error) as error:
            raise UnreadableError(f"{path} is cut short or damaged. Copy it again from the camera.") from error


def _check_header(path: Path, image: ImageFile.ImageFile) -> None:
    check_pixels(path, *image.size)
    if image.mode != "P" and Image.getmodebase(image.mode) == "L":
        raise UnreadableError(f"{path} is a grey-scale picture. {NEEDS_COLOUR}")
    # A phone's JPEG carries previews as further frames, and a TIFF may carry a thumbnail. Those are not fields.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        size = image.size
        image.seek(1)
        if image.size == size:
            raise UnreadableError(f"{path} holds several pictures. Save each as a file of its own.")
        image.seek(0)


def _has_16_bits(image: ImageFile.ImageFile) -> bool:
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return 16 in image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, ())
    return image.format == "PNG" and any(";16" in str(tile.args) for tile in image.tile)


def _decode(image: Image.Image) -> Picture:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        ink, screen = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        image = cast(Image.Image, ImageCms.profileToProfile(image, ink, screen, outputMode="RGB"))
    # In bands, since converting a phone's photo whole would hold three more copies of it.
    picture = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, _ROWS_AT_A_TIME):
        band = picture[top : top + _ROWS_AT_A_TIME]
        colours = image.crop((0, top, image.width, top + len(band))).convert("RGB")
        cv2.cvtColor(np.asarray(colours), cv2.COLOR_RGB2BGR, dst=band)
    return picture


def _decode_16_bits(image: Image.Image, file: io.BufferedReader) -> Picture:
    """Pillow keeps only the top 8 bits, which a 12-bit camera leaves nearly empty. It does notice a cut file."""
    image.load()
    file.seek(0)
    deep = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if deep is None:
        raise ValueError("not decodable at 16 bits")
    used = next(bits for bits in _SENSOR_BITS if int(deep.max()) < 2**bits)
    return np.right_shift(deep, used - 8, out=deep).astype(np.uint8)
