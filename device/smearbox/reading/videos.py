"""Video files, frame by frame and upright."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import cv2

from smearbox.reading.files import UnreadableError, check_pixels, open_source
from smearbox.vision.detection import Picture

# Matroska states a duration instead of a number of frames, and that includes the sound track's last moment.
_DURATION_SLACK_FRAMES = 4


def count_frames(path: Path) -> int:
    """Counts without decoding. Raises UnreadableError if the file ends before its header says it does."""
    with _capture(path) as capture:
        stated, per_s = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
        capture.set(cv2.CAP_PROP_FORMAT, -1)
        found, last_ms = 0, 0.0
        while capture.grab():
            found += 1
            last_ms = max(last_ms, capture.get(cv2.CAP_PROP_POS_MSEC))
    if not found or max(found, last_ms / 1000 * per_s) < stated - _DURATION_SLACK_FRAMES:
        raise UnreadableError(f"{path} is cut short, after {found} frames. Copy it again from the camera.")
    return found


def read_frames(path: Path) -> Iterator[Picture]:
    """Every frame. A file that is cut short is refused before its first frame, so none of it is counted."""
    count_frames(path)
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
