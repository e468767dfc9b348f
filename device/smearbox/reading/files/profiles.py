"""Colour profiles. The models know the stain's colours in sRGB, which a picture without a profile is taken to be."""

import io
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms

_PIXELS_AT_A_TIME = 2**18
_D65 = (0.3127, 0.3290)
_ADOBE_RGB, _ADOBE_GAMMA = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06), 563 / 256
_SRGB = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
# By their code in ITU-T H.273, which HEIC and PNG use: BT.2020 and Display P3.
_WIDE_PRIMARIES = {9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046), 12: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)}
# Within a level or two of sRGB's curve, but for the darkest tones.
_USUAL_GAMMA = 2.2
_PROBE = np.mgrid[15:256:40, 15:256:40, 15:256:40].reshape(3, 1, -1).transpose(1, 2, 0).astype(np.uint8)


def profile_of(info: Mapping[Any, Any], exif: Image.Exif) -> bytes | None:
    """The ICC profile in what Pillow or pi-heif tell of a file, or one that means what its other colour tags do."""
    if profile := info.get("icc_profile"):
        return bytes(profile)
    if primaries := _WIDE_PRIMARIES.get((info.get("nclx_profile") or {}).get("color_primaries", 0)):
        return _profile(_D65, primaries, _USUAL_GAMMA)
    if "srgb" not in info and (info.get("gamma") or info.get("chromaticity")):
        told, gamma = info.get("chromaticity") or (*_D65, *_SRGB), 1 / (info.get("gamma") or 1 / _USUAL_GAMMA)
        if abs(gamma - _USUAL_GAMMA) > 0.05 or not np.allclose(told, (*_D65, *_SRGB), atol=0.005):
            return _profile(told[:2], told[2:], gamma)
    # A camera that is set to Adobe RGB says so by the name of a rule, and embeds nothing.
    if ExifTags.IFD.Interop in exif.get_ifd(ExifTags.IFD.Exif) and exif.get_ifd(ExifTags.IFD.Interop).get(1) == "R03":
        return _profile(_D65, _ADOBE_RGB, _ADOBE_GAMMA)
    return None


def to_srgb(samples: NDArray[np.uint8], profile: bytes | None) -> None:
    """Convert rows of red, green and blue in place."""
    if profile and (transform := _transform(profile)):
        rows = max(_PIXELS_AT_A_TIME // samples.shape[1], 1)
        for top in range(0, len(samples), rows):
            samples[top : top + rows] = _applied(transform, samples[top : top + rows])


@lru_cache(maxsize=4)
def _transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB under any name, and for a profile that is broken or not of RGB, which viewers pass over too."""
    try:
        theirs = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(theirs, ImageCms.createProfile("sRGB"), "RGB", "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
    return None if np.allclose(_applied(transform, _PROBE), _PROBE, atol=1) else transform


def _applied(transform: ImageCms.ImageCmsTransform, samples: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(transform.apply(Image.fromarray(samples)))


def _profile(white: Sequence[float], primaries: Sequence[float], gamma: float) -> bytes:
    return bytes(imagecodecs.cms_profile("rgb", whitepoint=list(white), primaries=list(primaries), gamma=gamma))
