"""Video files, frame by frame, upright and with square pixels."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import cv2

from smearbox.reading.files.fill import blacken_fill
from smearbox.reading.files.finding import UnreadableError, check_pixels, open_source
from smearbox.vision.detection import Picture

# Matroska states a duration instead of a number of frames, and that includes the sound track's last moment.
_DURATION_SLACK_FRAMES = 4
# The decoder's earlier frames and those of its threads, and the copies on the way to a picture.
_BYTES_PER_PIXEL = 23
_THREADS = 2
_MATROSKA = b"\x1a\x45\xdf\xa3"


@dataclass(frozen=True)
class Video:
    """What a video really holds, whatever its header says. `size` is a frame's width and height."""

    path: Path
    size: tuple[int, int]
    frames: int
    duration_s: float

    @property
    def decoding_bytes(self) -> int:
        return _BYTES_PER_PIXEL * self.size[0] * self.size[1]

    def read(self) -> Iterator[Picture]:
        with _capture(self.path) as capture:
            decoded, frame = capture.read()
            if not decoded:
                raise UnreadableError(
                    f"{self.path} is in a video format that cannot be decoded. Save it as an H.264 MP4."
                )
            while decoded:
                if frame.shape[1::-1] != self.size:
                    frame = cv2.resize(frame, self.size, interpolation=cv2.INTER_CUBIC)
                yield blacken_fill(cast(Picture, frame))
                decoded, frame = capture.read()


def inspect_video(path: Path) -> Video:
    """Counts the frames without decoding them. Raises UnreadableError if the file is cut short."""
    with _capture(path) as capture:
        size = _shown_size(capture)
        check_pixels(path, *size)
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
    return Video(path, size, found, last_s)


def read_frames(path: Path) -> Iterator[Picture]:
    """Every frame. A file that is cut short is refused before its first frame, so none of it is counted."""
    yield from inspect_video(path).read()


def _shown_size(capture: cv2.VideoCapture) -> tuple[int, int]:
    """As in a player, oblong pixels are made square along the stored rows."""
    width, height = capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
    across, down = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
    stretch = across / down if across > 0 and down > 0 else 1
    if capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180:
        return round(width), max(round(height * stretch), 1)
    return max(round(width * stretch), 1), round(height)


@contextmanager
def _capture(path: Path) -> Iterator[cv2.VideoCapture]:
    # FFmpeg gets the open file, since it would take some names for an address or a numbered series.
    with open_source(path) as file:
        capture = cv2.VideoCapture(file, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, _THREADS])  # type: ignore[call-overload]
        try:
            if not capture.isOpened():
                raise UnreadableError(f"{path} is cut short, or is not a video. Copy it again from the camera.")
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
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
