"""Video files, frame by frame and upright."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import cv2

from smearbox.reading.files.finding import UnreadableError, check_pixels, open_source
from smearbox.vision.detection import Picture

# Matroska states a duration instead of a number of frames, and that includes the sound track's last moment.
_DURATION_SLACK_FRAMES = 4
_MATROSKA = b"\x1a\x45\xdf\xa3"


@dataclass(frozen=True)
class Video:
    """What a video really holds, whatever its header says. `size` is a frame's width and height."""

    size: tuple[int, int]
    frames: int
    duration_s: float


def inspect_video(path: Path) -> Video:
    """Counts the frames without decoding them. Raises UnreadableError if the file is cut short."""
    with _capture(path) as capture:
        size = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        stated, per_s = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
        capture.set(cv2.CAP_PROP_FORMAT, -1)
        found, last_s = 0, 0.0
        while capture.grab():
            found += 1
            last_s = max(last_s, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
    # Recorders and remuxers write wrong rates and counts, so missing frames alone do not show a cut.
    frames_missing = max(found, last_s * per_s) < stated - _DURATION_SLACK_FRAMES
    if not found or (frames_missing and not _has_all_its_bytes(path)):
        raise UnreadableError(f"{path} is cut short, after {found} frames. Copy it again from the camera.")
    return Video(size, found, last_s)


def read_frames(path: Path) -> Iterator[Picture]:
    """Every frame. A file that is cut short is refused before its first frame, so none of it is counted."""
    inspect_video(path)
    with _capture(path) as capture:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        decoded, frame = capture.read()
        if not decoded:
            raise UnreadableError(f"{path} is in a video format that cannot be decoded. Save it as an H.264 MP4.")
        while decoded:
            yield cast(Picture, frame)
            decoded, frame = capture.read()


@contextmanager
def _capture(path: Path) -> Iterator[cv2.VideoCapture]:
    # FFmpeg gets the open file, since it would take some names for an address or a numbered series.
    with open_source(path) as file:
        capture = cv2.VideoCapture(file, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload]
        try:
            if not capture.isOpened():
                raise UnreadableError(f"{path} is cut short, or is not a video. Copy it again from the camera.")
            check_pixels(path, int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)))
            yield capture
        finally:
            capture.release()


def _has_all_its_bytes(path: Path) -> bool:
    """Whether the container's outermost parts end where the file does, and that end was written."""
    with open_source(path) as file:
        signature, length = file.read(4), file.seek(0, os.SEEK_END)
        part_length = {b"RIFF": _riff_length, _MATROSKA: _matroska_length}.get(signature, _mp4_length)
        end = 0
        while end < length:
            file.seek(end)
            if (step := part_length(file.read(16).ljust(16, b"\xff"))) < 8:
                return False
            end += step
        # A copy that was broken off may have its full length, filled up with zeros.
        file.seek(max(length - 4096, 0))
        return end == length and any(file.read())


def _riff_length(start: bytes) -> int:
    return 8 + int.from_bytes(start[4:8], "little")


def _mp4_length(start: bytes) -> int:
    short, _, long = struct.unpack(">I4sQ", start)
    return int(long if short == 1 else short)


def _matroska_length(start: bytes) -> int:
    # After four bytes of name, the leading zeros of the length say how many bytes it has.
    width = 9 - start[4].bit_length()
    return 4 + width + int.from_bytes(start[4 : 4 + width]) % (1 << 7 * width)
