"""TIFF in all its layouts, with the channels and pixel sizes of OME, ImageJ and slide scanners."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, RESUNIT, TiffFile, TiffPage, TiffPageSeries

from smearbox.reading.files.finding import Source, UnreadableError, check_pixels
from smearbox.reading.files.pages import (
    Page,
    believed_scale,
    from_rgb,
    grey_scale,
    known_orientation,
    scale_of_resolution,
    was_resized,
)
from smearbox.vision.detection import Picture

# A focus stack has tens of pages, and a sweep that was saved as pages some hundreds.
MAX_PAGES = 2000

_UM_IN = {"pm": 1e-6, "å": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "meter": 1e6, "in": 25400, "inch": 25400}
_UM_IN |= dict.fromkeys(("um", "\N{GREEK SMALL LETTER MU}m", "\\u00b5m", "micron", "microns", "micrometer"), 1)
_UM_IN_RESOLUTION_UNIT: dict[int, float] = {
    RESUNIT.INCH: 25400,
    RESUNIT.CENTIMETER: 1e4,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1,
}
_NUMBER = r"(\d*[.,]?\d+(?:e-\d+)?)"
# In micrometres: MPP of Aperio and its imitators, Ventana's ScanRes, and what others spell out.
_DESCRIBED_SCALE = re.compile(
    r"\b(?:mpp(?:[-_ ]?x)?|ScanRes|PixelSizeMicrons|(?:microns?|um|\u00b5m)[-_ ]?(?:per|/)[-_ ]?pixel(?:[-_ ]?x)?)"
    rf"""["']?\s*[=:>]\s*["']?{_NUMBER}""",
    re.IGNORECASE,
)
_APERIO_SIZE = re.compile(r"\AAperio[^|]*?(\d+)x(\d+)\]? \(\d+x\d+\)")
# A scanner's pictures of the whole slide, and of its label with the patient's name.
_NO_FIELDS = {"thumbnail", "label", "macro", "overview"}
_READ_AT_A_TIME_BYTES = 4 * 2**20
_COLOURS = ("red", "green", "blue")
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_READ = (*_GREY, PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED)


def tiff_pages(source: Source, tiff: TiffFile) -> list[Page]:
    """Every height, moment and position in the file. Thumbnails and a pyramid's smaller copies are no fields."""
    if len(tiff.pages) > 3 * MAX_PAGES:
        raise _too_many(source)
    # Of a cut file, tifffile gives the pages that are left. The last of them then points to a next one.
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise EOFError("pages are missing")
    areas = [
        series.keyframe.imagewidth * series.keyframe.imagelength * (series.name.casefold() not in _NO_FIELDS)
        for series in tiff.series
    ]
    described = ElementTree.fromstring(tiff.ome_metadata or "<OME/>").findall("{*}Image/{*}Pixels")
    pages = []
    for number, series in enumerate(tiff.series):
        if 4 * areas[number] > max(areas):
            pages += _pages_of(source, tiff, series, described[number] if number < len(described) else None)
    if len(pages) > MAX_PAGES:
        raise _too_many(source)
    return pages


def _too_many(source: Source) -> UnreadableError:
    return UnreadableError(f"{source} holds more than {MAX_PAGES:,} pictures. Save it in parts.")


def _pages_of(source: Source, tiff: TiffFile, series: TiffPageSeries, ome: ElementTree.Element | None) -> list[Page]:
    first = series.keyframe
    check_pixels(source, first.imagewidth, first.imagelength * first.imagedepth)
    check_pixels(source, first.tilewidth, first.tilelength * first.tiledepth)
    if first.photometric not in _READ or first.imagedepth > 1 or first.samplesperpixel > 4:
        raise UnreadableError(f"{source} is a TIFF of a kind that smearbox does not read. Save it as an RGB TIFF.")
    outer = len(series.shape) - len(first.shape)
    if series.size // first.size > 3 * MAX_PAGES:
        raise _too_many(source)
    planes, axes = np.arange(series.size // first.size).reshape(series.shape[:outer]), series.axes[:outer]
    if "Z" in axes:
        # The heights of one field must follow each other, to be read as a focus stack.
        planes, axes = np.moveaxis(planes, axes.index("Z"), -1), axes.replace("Z", "") + "Z"
    if first.samplesperpixel < 3 and (first.photometric != PHOTOMETRIC.PALETTE or "C" in axes):
        order = _colour_order(tiff, ome)
        # ImageJ also keeps three colours as the slices of a stack, which it then labels.
        axis = axes.find("C") if "C" in axes or not order else 0
        if not 0 <= axis < planes.ndim or not (order or planes.shape[axis] == 3):
            raise grey_scale(source)
        groups = np.moveaxis(planes, axis, -1)[..., order or [0, 1, 2]].reshape(-1, 3)
    else:
        groups = planes.reshape(-1, 1)
    size, orientation = (first.imagewidth, first.imagelength), known_orientation(first.tags.valueof("Orientation"))
    um_per_px = _scale(tiff, first, ome)
    # A TIFF's pixels are not turned in place.
    needed = max(_decoding_bytes(first, groups.shape[1]), 6 * size[0] * size[1] * (orientation >= 5))
    return [Page(size, partial(_decode, series, group), needed, orientation, um_per_px) for group in groups.tolist()]


def _decoding_bytes(page: TiffPage, planes: int) -> int:
    """Anything but interleaved 8-bit colour is converted by way of copies."""
    stored = page.nbytes * planes
    segment = 0 if page.is_contiguous else 2 * page.nbytes // len(page.dataoffsets) + max(page.databytecounts)
    is_rgb = page.photometric == PHOTOMETRIC.RGB or _is_decoded_to_rgb(page)
    if is_rgb and (page.shape[-1], page.bitspersample) == (3, 8):
        return stored + segment
    copies = 1 if is_rgb and page.bitspersample <= 16 else 4
    return copies * stored + 6 * page.imagewidth * page.imagelength + segment


def _is_decoded_to_rgb(page: TiffPage) -> bool:
    return page.photometric == PHOTOMETRIC.YCBCR and page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)


def _colour_order(tiff: TiffFile, ome: ElementTree.Element | None) -> list[int] | None:
    """The channels that hold red, green and blue, by their names or else by the colours that they are shown in."""
    if ome is not None:
        channels = ome.findall("{*}Channel")
        names = [channel.get("Name", "") for channel in channels]
        shown = [list((int(channel.get("Color", -1)) % 2**32).to_bytes(4)[:3]) for channel in channels]
    else:
        imagej = tiff.imagej_metadata or {}
        names = list(imagej.get("Labels", ()))[: imagej.get("channels", 3)]
        shown = np.reshape(imagej.get("LUTs", ()), (-1, 3, 256))[..., -1].tolist()
    by_name = [name.strip().casefold() for name in names]
    by_colour = [_COLOURS[colour.index(max(colour))] if sum(colour) < 2 * max(colour) else "" for colour in shown]
    for told, wanted in ((by_name, _COLOURS), (by_name, ("r", "g", "b")), (by_colour, _COLOURS)):
        if set(wanted) <= set(told):
            return [told.index(colour) for colour in wanted]
    return None


def _scale(tiff: TiffFile, first: TiffPage, ome: ElementTree.Element | None) -> float | None:
    if _was_resized(first, ome):
        return None
    if ome is not None and (across := ome.get("PhysicalSizeX")):
        unit = ome.get("PhysicalSizeXUnit", "um")
        down, down_unit = ome.get("PhysicalSizeY", across), ome.get("PhysicalSizeYUnit", unit)
        return believed_scale(float(across) * _um_in(unit), float(down) * _um_in(down_unit))
    xmp = first.tags.valueof("XMP", "")
    if described := _DESCRIBED_SCALE.search(f"{first.description} {xmp}"):
        return believed_scale(*[float(described[1].replace(",", "."))] * 2)
    imagej_unit = (tiff.imagej_metadata or {}).get("unit")
    unit_um = _um_in(str(imagej_unit)) if imagej_unit else _UM_IN_RESOLUTION_UNIT.get(first.resolutionunit, 0)
    resolutions = [first.tags.valueof(tag, (0, 1)) for tag in ("XResolution", "YResolution")]
    across_um, down_um = (unit_um * units / pixels if pixels else 0 for pixels, units in resolutions)
    if imagej_unit:
        return believed_scale(across_um, down_um)
    return scale_of_resolution((first.imagewidth, first.imagelength), across_um, down_um)


def _was_resized(page: TiffPage, ome: ElementTree.Element | None) -> bool:
    """Whether the size that was written down with the scale is another."""
    exif = page.tags.valueof("ExifTag", {})
    told = [(exif.get("PixelXDimension"), exif.get("PixelYDimension"))]
    told += [] if ome is None else [(ome.get("SizeX"), ome.get("SizeY"))]
    told += _APERIO_SIZE.findall(page.description)
    return any(was_resized((page.imagewidth, page.imagelength), size) for size in told)


def _um_in(unit: str) -> float:
    return _UM_IN.get(unit.strip().casefold(), 0)


def _decode(series: TiffPageSeries, planes: Sequence[int]) -> Picture:
    if len(planes) == 3:
        return from_rgb(np.dstack([_samples(series, plane) for plane in planes]))
    first, samples = series.keyframe, _samples(series, planes[0])
    if first.photometric == PHOTOMETRIC.PALETTE:
        colours = from_rgb(np.array(first.colormap).T[None])[0]
        return np.asarray(colours.take(samples[..., 0], axis=0), np.uint8)
    if first.photometric == PHOTOMETRIC.SEPARATED:
        ink = np.ascontiguousarray(samples >> (first.bitspersample - 8), np.uint8)
        samples = np.asarray(Image.frombytes("CMYK", ink.shape[1::-1], ink.tobytes()).convert("RGB"))
    elif first.photometric == PHOTOMETRIC.YCBCR and not _is_decoded_to_rgb(first):
        samples = cv2.cvtColor(np.ascontiguousarray(samples[..., [0, 2, 1]]), cv2.COLOR_YCrCb2RGB)
    return from_rgb(samples, first.iccprofile)


def _samples(series: TiffPageSeries, plane: int) -> NDArray[Any]:
    """One page as rows, columns and samples. Tiles that a scanner left out are blank. Any other gap is an error."""
    page = series[plane]
    if page is None or not (any if series.keyframe.is_tiled else all)(page.databytecounts):
        raise EOFError("a part of the picture is missing")
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > page.parent.filehandle.size:
        raise EOFError("the picture ends after the file does")
    # Unsqueezed, a page is: separate samples, depth, rows, columns, interleaved samples.
    samples: NDArray[Any] = page.asarray(squeeze=False, maxworkers=1, buffersize=_READ_AT_A_TIME_BYTES)[:, 0]
    return samples.squeeze(0) if len(samples) == 1 else np.moveaxis(samples[..., 0], 0, -1)
