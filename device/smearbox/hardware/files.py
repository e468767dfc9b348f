"""Picture files and videos in place of a camera."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2

from smearbox.errors import SmearboxError
from smearbox.hardware.camera import CameraError, CameraFault
from smearbox.reading.files.finding import is_video, list_sources
from smearbox.reading.files.pictures import read_picture
from smearbox.reading.files.videos import read_frames
from smearbox.vision.detection import Picture

_FOLDER_INTERVAL_S = 0.1
_PAUSE_AFTER_FAULT_S = 1.0
_USUAL_FRAMES_PER_S = 30.0


def open_files(path: Path) -> "FolderCamera | VideoCamera":
    if path.is_file() and is_video(path):
        return VideoCamera(path)
    pictures = [source for source in list_sources(path) if not is_video(source)]
    if not pictures:
        raise CameraError(CameraFault.MISSING, f"There are no pictures in {path}.")
    return FolderCamera(pictures, name=f"folder {path.name}")


class FolderCamera:
    """Shows each field until a still has taken it, then the next. It never goes back to an earlier patient's."""

    def __init__(self, paths: Sequence[Path], *, name: str) -> None:
        self.name = name
        self._paths = paths
        self._index = 0
        self._shown: Picture | None = None

    def frame(self) -> Picture:
        if self._shown is not None:
            time.sleep(_FOLDER_INTERVAL_S)
        return self._current()

    def still(self) -> Picture:
        picture = self._current()
        self._advance()
        return picture

    def close(self) -> None:
        self._shown = None

    def _current(self) -> Picture:
        if self._index == len(self._paths):
            raise _ended(self.name)
        if self._shown is None:
            try:
                self._shown = read_picture(self._paths[self._index])
            except SmearboxError as error:
                self._advance()
                raise _unreadable(error) from error
        return self._shown

    def _advance(self) -> None:
        self._index += 1
        self._shown = None


class VideoCamera:
    """Plays a video once, at its own rate or as fast as it is read, whichever is slower."""

    def __init__(self, path: Path) -> None:
        self.name = f"video {path.name}"
        self._frames: Iterator[Picture] = read_frames(path)
        self._interval_s = 1 / _frames_per_s(path)
        self._due_s = 0.0

    def frame(self) -> Picture:
        time.sleep(max(0.0, self._due_s - time.monotonic()))
        self._due_s = time.monotonic() + self._interval_s
        return self.still()

    def still(self) -> Picture:
        try:
            picture = next(self._frames, None)
        except SmearboxError as error:
            raise _unreadable(error) from error
        if picture is None:
            raise _ended(self.name)
        return picture

    def close(self) -> None:
        self._frames = iter(())


def _frames_per_s(path: Path) -> float:
    video = cv2.VideoCapture(str(path))
    rate = video.get(cv2.CAP_PROP_FPS)
    video.release()
    return rate if rate >= 1 else _USUAL_FRAMES_PER_S


def _ended(name: str) -> CameraError:
    time.sleep(_FOLDER_INTERVAL_S)
    return CameraError(CameraFault.ENDED, f"The {name} has no more pictures.")


def _unreadable(error: SmearboxError) -> CameraError:
    time.sleep(_PAUSE_AFTER_FAULT_S)
    return CameraError(CameraFault.UNREADABLE, str(error))
