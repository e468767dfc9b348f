"""Frames that must never count, and the ways in which a good frame is spoilt."""

import string
from typing import cast

import cv2
import numpy as np

from smearbox.vision.detection import Picture

INKS = {"black": (25, 25, 25), "blue": (150, 50, 30), "violet": (140, 40, 110), "pencil": (120, 115, 115)}


def noisy(picture: Picture, sigma: float, seed: int = 0) -> Picture:
    noise = np.random.default_rng(seed).standard_normal(picture.shape, np.float32) * sigma
    return cast(Picture, cv2.add(picture, noise, dtype=cv2.CV_8U))


def as_jpeg(picture: Picture, quality: int = 80) -> Picture:
    packed = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cast(Picture, cv2.imdecode(packed, cv2.IMREAD_COLOR))


def plain(level: int, sigma: float = 2, seed: int = 0) -> Picture:
    return noisy(np.full((480, 640, 3), level, np.uint8), sigma, seed)


def static(seed: int = 0) -> Picture:
    return np.random.default_rng(seed).integers(0, 256, (480, 640, 3), np.uint8)


def defocused(picture: Picture, um_per_px: float, sigma_um: float = 1.5) -> Picture:
    return as_jpeg(noisy(cast(Picture, cv2.GaussianBlur(picture, (0, 0), sigma_um / um_per_px)), 2))


def streaked(picture: Picture, um_per_px: float, length_um: float = 6) -> Picture:
    return noisy(cast(Picture, cv2.blur(picture, (round(length_um / um_per_px), 1))), 2)


def page(ink: str, seed: int = 0) -> Picture:
    """A phone's photo of writing: tilted, a little soft, on tinted and unevenly lit paper."""
    rng = np.random.default_rng(seed)
    sheet = np.full((900, 900, 3), rng.uniform(195, 245, 3), np.uint8)
    size = rng.uniform(0.4, 1.5)
    for y in range(20, 900, round(size * rng.uniform(32, 60))):
        words = ("".join(rng.choice(list(string.ascii_letters[:32]), rng.integers(2, 9))) for _ in range(30))
        font = int(rng.choice([cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_COMPLEX, cv2.FONT_HERSHEY_SCRIPT_SIMPLEX]))
        cv2.putText(sheet, " ".join(words), (10, y), font, size, INKS[ink], round(size + 0.5), cv2.LINE_AA)
    tilted = cv2.warpAffine(sheet, cv2.getRotationMatrix2D((450, 450), rng.uniform(-25, 25), 1), (900, 900))
    photo = cv2.GaussianBlur(tilted[210:690, 130:770], (0, 0), rng.uniform(0.5, 1.5))
    return as_jpeg(noisy((photo * np.linspace(0.7, 1, 640)[:, None]).astype(np.uint8), 3, seed))


def dusty(picture: Picture, um_per_px: float, specks: int = 12, seed: int = 0, *, radius_um: float = 1.0) -> Picture:
    """The same violet specks, from half of `radius_um` up to it, at the same places on the sensor."""
    rng = np.random.default_rng(seed)
    shadow = np.zeros(picture.shape[:2], np.float32)
    for x, y in rng.uniform(0.08, 0.92, (specks, 2)) * shadow.shape[::-1]:
        cv2.circle(shadow, (round(x), round(y)), round(rng.uniform(0.5, 1.0) * radius_um / um_per_px), (1,), -1)
    soft = cv2.GaussianBlur(shadow, (0, 0), 0.2 / um_per_px)
    return (picture * (1 - soft[..., None] * np.array([0.35, 0.7, 0.45], np.float32))).astype(np.uint8)
