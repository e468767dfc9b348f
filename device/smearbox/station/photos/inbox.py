"""Files on their way from a phone. They lie on the card only until they have been read, and never past a restart."""

import hashlib
import shutil
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PureWindowsPath

from smearbox.reading.files.finding import is_field_name, is_video, natural_order
from smearbox.reading.files.frames import Framing
from smearbox.records.faults import storage_errors
from smearbox.records.pieces import Piece
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.station.storage import RESERVE_BYTES

# What a 1 GB board can decode beside its other work: the 50 megapixels of a phone's full sensor.
MAX_PHOTO_PIXELS, MAX_DECODING_BYTES = 52_000_000, 210_000_000
MAX_PHOTO_BYTES, MAX_VIDEO_BYTES = 200 * 2**20, 1000 * 2**20
MAX_WAITING_FILES = 2000

_KEPT_S = 3600
_LONGEST_NAME = 120


@dataclass(frozen=True)
class Sender:
    """A phone that sends files for a slide. Without a name of its own, no scale is remembered for it."""

    slide_id: int
    phone: str | None


@dataclass(eq=False)
class Upload:
    """A `set_up` file shows a thin film to take the phone's scale from, and is no field of the slide.

    `unscaled` is the framing for which it has been found to need a scale.
    """

    sender: Sender
    name: str
    key: str | None
    size: int
    set_up: bool
    path: Path
    touched_s: float
    received: int = 0
    being_read: bool = False
    unscaled: Framing | None = None


class Inbox:
    """Any thread may call it."""

    def __init__(self, folder: Path, now_s: Callable[[], float], space: Callable[[Path], tuple[int, int]]) -> None:
        self._folder, self._now_s, self._space = folder, now_s, space
        self._uploads: list[Upload] = []
        self._lock = threading.Lock()

    def receive(self, sender: Sender, name: str, piece: Piece, *, key: str | None, set_up: bool) -> int:
        """Add a piece if it continues the file, and say how many of the file's bytes are here.

        A file that comes again with the same `key` goes on where it broke off. Without one, offset 0 begins it anew.
        """
        name, size = plain_name(name), piece.size
        if size > (MAX_VIDEO_BYTES if is_video(Path(name)) else MAX_PHOTO_BYTES):
            raise RefusedError(Refusal.FILE_TOO_LARGE)
        wanted = sender, name, key, size, set_up
        with self._lock, storage_errors():
            same = (u for u in reversed(self._uploads) if (u.sender, u.name, u.key, u.size, u.set_up) == wanted)
            upload = next(same, None)
            if upload is None or (key is None and not piece.offset):
                if upload and upload.received < size:
                    self._remove([upload])
                upload = self._begin(*wanted)
            upload.touched_s = self._now_s()
            upload.received = piece.add_to(upload.path)
            return upload.received

    def waiting(self, sender: Sender) -> list[Upload]:
        with self._lock:
            return [upload for upload in self._uploads if upload.sender == sender and not upload.being_read]

    def unread(self, slide_id: int) -> int:
        """How many files of a slide, from any phone, are not yet counted."""
        # The list is only ever added to or replaced, and signing must not wait while a piece is written.
        return sum(upload.sender.slide_id == slide_id and not upload.set_up for upload in self._uploads)

    def take(self, sender: Sender) -> list[Upload]:
        """The sender's whole files, in the order of their names, to be read and then released."""
        with self._lock:
            whole = [u for u in self._uploads if u.sender == sender and u.received == u.size and not u.being_read]
            for upload in whole:
                upload.being_read, upload.unscaled = True, None
        return sorted(whole, key=lambda upload: natural_order(Path(upload.name)))

    def release(self, uploads: Iterable[Upload]) -> None:
        """Delete files that were taken, except those that wait for a scale."""
        with self._lock:
            for upload in (uploads := list(uploads)):
                upload.being_read, upload.touched_s = False, self._now_s()
            self._remove([upload for upload in uploads if not upload.unscaled])

    def discard(self, sender: Sender) -> None:
        with self._lock:
            self._remove([upload for upload in self._uploads if upload.sender == sender and not upload.being_read])

    def drop_stale(self, is_open: Callable[[int], bool]) -> None:
        """Delete what a phone has left behind, and the files of slides that can no longer be counted.

        A file still has its EXIF data, with the place where it was taken. A phone that is sending keeps all its files.
        """
        # The station's worker calls this, and must not wait while a piece is written.
        if self._lock.acquire(blocking=False):
            try:
                recent = {u.sender for u in self._uploads if self._now_s() - u.touched_s < _KEPT_S}
                active = {sender for sender in recent if is_open(sender.slide_id)}
                active |= {upload.sender for upload in self._uploads if upload.being_read}
                self._remove([upload for upload in self._uploads if upload.sender not in active])
            finally:
                self._lock.release()

    def clear(self) -> None:
        with self._lock:
            self._uploads.clear()
            shutil.rmtree(self._folder, ignore_errors=True)

    def _begin(self, sender: Sender, name: str, key: str | None, size: int, set_up: bool) -> Upload:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        free, total = self._space(self._folder)
        promised = sum(upload.size - upload.received for upload in self._uploads)
        # Past the reserve, the box would give up the pictures of signed slides to make room for these.
        if len(self._uploads) >= MAX_WAITING_FILES or free - promised - size < min(RESERVE_BYTES, total / 10):
            raise RefusedError(Refusal.INBOX_FULL)
        # A photo and its live clip keep a stem in common, and nothing that a phone sent becomes part of a path.
        stem = hashlib.sha256(repr((sender, set_up, Path(name).stem.casefold())).encode()).hexdigest()[:24]
        suffix = Path(name).suffix.lower() if is_field_name(Path(name)) else ""
        path = next(path for copy in count() if not (path := self._folder / f"{stem}-{copy}{suffix}").exists())
        path.touch(mode=0o600)
        self._uploads.append(upload := Upload(sender, name, key, size, set_up, path, self._now_s()))
        return upload

    def _remove(self, uploads: list[Upload]) -> None:
        gone = set(uploads)
        self._uploads = [upload for upload in self._uploads if upload not in gone]
        for upload in uploads:
            with suppress(OSError):
                upload.path.unlink()


def plain_name(name: str) -> str:
    """A file's own name, without its folders or anything that cannot be shown."""
    return "".join(filter(str.isprintable, PureWindowsPath(name).name))[-_LONGEST_NAME:] or "photo"
