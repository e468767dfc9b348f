"""Photos and videos from a phone, read as a slide's fields at that phone's scale. It needs no camera on the box."""

import logging
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from threading import Lock

from smearbox.exam.terms import Film
from smearbox.reading.files.finding import UnreadableError, is_video
from smearbox.reading.files.frames import Footage, Frame, Framing
from smearbox.reading.files.pictures import read_header
from smearbox.reading.scales import Scales, same_zoom
from smearbox.records.examinations import Examination
from smearbox.records.faults import StorageError
from smearbox.records.photos import (
    PhoneScale,
    Photo,
    counted_for_another,
    keep_scale,
    last_photo_of,
    photos_of,
    scales_of_phone,
    scales_on_slide,
)
from smearbox.records.pieces import Piece
from smearbox.records.slides import Slide, find_slide
from smearbox.station.case import open_slide
from smearbox.station.photos.counting import OTHER_PATIENT, PhotoCounting, SlideFile
from smearbox.station.photos.inbox import MAX_DECODING_BYTES, MAX_PHOTO_PIXELS, Inbox, Sender, Upload
from smearbox.station.photos.phone_scales import corrected, scale_for
from smearbox.station.refusals import Refusal, RefusedError, found
from smearbox.station.sources import phone_source
from smearbox.station.storage import StorageWatch
from smearbox.station.transactions import Transactions
from smearbox.vision.calibration import COARSEST_USABLE_UM_PER_PX, find_circle
from smearbox.vision.detection import Picture
from smearbox.vision.normalise import normalise

log = logging.getLogger(__name__)


class PhotoNews(StrEnum):
    """What a phone is told of the files that it last had read."""

    SCALE_FOUND = "scale-found"
    NO_RED_CELLS = "no-red-cells"
    ZOOM_FOLLOWED = "zoom-followed"
    ZOOM_CHANGED = "zoom-changed"
    TOO_COARSE = "too-coarse"
    SCALE_DIFFERS = "scale-differs"
    FAILED = "failed"


@dataclass
class _Batch:
    """The files that a phone asked to have read in one go. Of `share`, measuring takes the first half."""

    uploads: list[Upload]
    scales: Scales
    generation: int
    share: float = 0.0
    done: bool = False
    news: frozenset[PhotoNews] = frozenset()
    refusal: Refusal | None = None


@dataclass(frozen=True)
class PhotoReport:
    """A slide's files as one phone sees them. `progress` runs from 0 to 1, and is None while none is being read.

    `last_photo` is the id of the one that can be taken back. `owners` has, by id, whom a photo was counted for instead.
    """

    photos: list[Photo]
    owners: dict[int, Examination | None]
    last_photo: int | None
    waiting: list[Upload]
    scales: list[PhoneScale]
    progress: float | None
    news: frozenset[PhotoNews]
    refusal: Refusal | None


class Photos:
    """A phone sends its files, and then asks for them to be read. That goes on by itself, on the stage or off it."""

    def __init__(
        self, transactions: Transactions, counting: PhotoCounting, inbox: Inbox, storage: StorageWatch
    ) -> None:
        self._transactions, self._counting, self._inbox, self._storage = transactions, counting, inbox, storage
        # One thread, so that one photo at a time is in memory.
        self._reading = ThreadPoolExecutor(1, "photos")
        self._batches: dict[Sender, list[_Batch]] = {}
        self._lock = Lock()
        self._generation = 0

    def receive(self, sender: Sender, name: str, piece: Piece, *, key: str | None, set_up: bool) -> int:
        """Take a piece of a file, as `Inbox.receive` does, for a slide that can still be counted."""
        self._slide_of(sender)
        return self._inbox.receive(sender, name, piece, key=key, set_up=set_up)

    def read(self, sender: Sender, scales: Scales) -> None:
        """Begin to read the sender's whole files, with the `scales` that the reader gave."""
        self._slide_of(sender)
        with self._lock:
            if uploads := self._inbox.take(sender):
                batch = _Batch(uploads, scales, self._generation)
                self._batches[sender] = [*(each for each in self._batches.get(sender, ()) if not each.done), batch]
                self._reading.submit(self._read, sender, batch)
        if not uploads:
            self._keep_typed(sender, scales)

    def report(self, sender: Sender) -> PhotoReport:
        batches = self._batches.get(sender, [])
        # Taken first, so that a report which says that all is read has all that was read.
        progress = None if all(each.done for each in batches) else sum(each.share for each in batches) / len(batches)
        with self._transactions.read() as connection:
            found(find_slide(connection, sender.slide_id))
            photos, scales = photos_of(connection, sender.slide_id), scales_of_phone(connection, sender.phone)
            last_photo, _ = last_photo_of(connection, sender.slide_id)
            owners = {
                photo.id: counted_for_another(connection, sender.slide_id, photo.sha256)
                for photo in photos
                if photo.reason == OTHER_PATIENT
            }
        news = frozenset[PhotoNews]().union(*(each.news for each in batches))
        refusal = next((each.refusal for each in batches if each.refusal), None)
        return PhotoReport(photos, owners, last_photo, self._inbox.waiting(sender), scales, progress, news, refusal)

    def discard(self, sender: Sender) -> None:
        """Drop the files that have not been read."""
        self._inbox.discard(sender)
        with self._lock:
            self._batches[sender] = [each for each in self._batches.get(sender, ()) if not each.done]

    def tidy(self) -> None:
        with suppress(StorageError):
            self._inbox.drop_stale(self._is_open)

    def abandon(self) -> None:
        """Drop every file, read or not, since a restore may take its slide away."""
        with self._lock:
            self._generation += 1
            self._inbox.clear()

    def close(self) -> None:
        self.abandon()
        self._reading.shutdown(cancel_futures=True)

    def _is_open(self, slide_id: int) -> bool:
        with self._transactions.read() as connection, suppress(RefusedError):
            return bool(open_slide(connection, slide_id))
        return False

    def _slide_of(self, sender: Sender) -> Slide:
        if self._storage.fault:
            raise RefusedError(Refusal.STORAGE)
        with self._transactions.read() as connection:
            return open_slide(connection, sender.slide_id)

    def _read(self, sender: Sender, batch: _Batch) -> None:
        try:
            self._set_up(sender, batch, [upload for upload in batch.uploads if upload.set_up])
            self._count(sender, batch, [upload for upload in batch.uploads if not upload.set_up])
            self._keep_typed(sender, batch.scales)
        except RefusedError as error:
            batch.refusal = error.refusal
        except StorageError as error:
            self._storage.report(error)
            batch.refusal = Refusal.STORAGE
        except Exception:
            log.exception("Reading photos failed")
            batch.news |= {PhotoNews.FAILED}
        finally:
            self._inbox.release(batch.uploads)
            batch.uploads, batch.share, batch.done = [], 1.0, True

    def _check(self, batch: _Batch) -> None:
        if batch.generation != self._generation:
            raise RefusedError(Refusal.CHANGED)
        if self._storage.fault:
            raise RefusedError(Refusal.STORAGE)

    def _set_up(self, sender: Sender, batch: _Batch, uploads: Sequence[Upload]) -> None:
        """Take the phone's scale from its pictures of a thin film."""
        for upload in uploads:
            footage = _footage([upload])
            scales, frame = Scales().with_red_cells(footage.frames()), next(footage.frames(), None)
            if frame and (um_per_px := scales.of(frame)):
                if um_per_px <= COARSEST_USABLE_UM_PER_PX:
                    self._keep(sender, frame, um_per_px)
                batch.news |= {PhotoNews.TOO_COARSE if um_per_px > COARSEST_USABLE_UM_PER_PX else PhotoNews.SCALE_FOUND}
        if uploads and not batch.news:
            batch.news |= {PhotoNews.NO_RED_CELLS}

    def _count(self, sender: Sender, batch: _Batch, uploads: Sequence[Upload]) -> None:
        if not uploads:
            return
        footage, by_path = _footage(uploads), {upload.path: upload for upload in uploads}
        known = self._known_scales(sender, uploads)
        with self._transactions.read() as connection:
            on_slide = scales_on_slide(connection, sender.slide_id, sender.phone)
        earlier = {Framing(*framing): um_per_px for framing, um_per_px in on_slide.items()}
        scales = replace(batch.scales, known={framing: scale.um_per_px for framing, scale in known.items()})
        if self._slide_of(sender).film is Film.THIN and not scales.given:
            scales = scales.with_red_cells(self._measuring(batch, footage)).continuing(earlier)
        begun, learnt = batch.share, dict(known)

        def trusts(frame: Frame) -> bool:
            """A thick film has no cells to show another zoom, but the eyepiece's circle does."""
            if frame.picture is None or not frame.framing or frame.index or not scales.is_from_earlier(frame):
                return True
            then, now = known[frame.framing].view_radius_px, _view_radius_px(frame.picture)
            return not (then and now) or same_zoom(then, now)

        files = {upload.path: SlideFile.at(upload.path, upload.name) for upload in uploads}
        source = phone_source(sender.phone)
        for counted in self._counting.count(
            sender.slide_id, source, files, footage, scales, check=lambda: self._check(batch), trusts=trusts
        ):
            frame, framing, um_per_px = counted.frame, counted.frame.framing, counted.um_per_px
            batch.share = max(batch.share, begun + (1 - begun) * frame.progress)
            if framing and counted.lacks_scale:
                by_path[frame.source].unscaled = framing
                # The phone has a scale for this size, so the eyepiece's circle or the file's lens and zoom differ.
                if framing[:2] in {each[:2] for each in known}:
                    batch.news |= {PhotoNews.ZOOM_CHANGED}
            elif um_per_px != scales.of(frame) and (batch.scales.of(frame) or scales.is_from_earlier(frame)):
                batch.news |= {PhotoNews.SCALE_DIFFERS}
            elif framing and um_per_px and not counted.reason and scales.is_news(frame):
                learnt[framing] = self._learn(sender, batch, frame, um_per_px, learnt.get(framing))
            del frame, counted

    def _known_scales(self, sender: Sender, uploads: Sequence[Upload]) -> dict[Framing, PhoneScale]:
        """The phone's scales, and those that they lend to these photos' framings."""
        with self._transactions.transaction() as transaction:
            for framing in _framings(uploads):
                scale = scale_for(framing, scales_of_phone(transaction.connection, sender.phone))
                if scale and sender.phone and scale.framing != framing:
                    keep_scale(transaction.connection, sender.phone, replace(scale, framing=framing))
            return {Framing(*scale.framing): scale for scale in scales_of_phone(transaction.connection, sender.phone)}

    def _keep_typed(self, sender: Sender, typed: Scales) -> None:
        if sender.phone and typed.given_for_size:
            with self._transactions.transaction() as transaction:
                for scale in corrected(scales_of_phone(transaction.connection, sender.phone), typed):
                    keep_scale(transaction.connection, sender.phone, scale)

    def _learn(
        self, sender: Sender, batch: _Batch, frame: Frame, um_per_px: float, former: PhoneScale | None
    ) -> PhoneScale:
        """Keep a scale that gave a field. One patient's small red cells do not replace the phone's set-up."""
        typed = bool(batch.scales.of(frame))
        if former and (former.um_per_px == um_per_px or (not typed and same_zoom(former.um_per_px, um_per_px))):
            return former
        if former and not typed:
            batch.news |= {PhotoNews.ZOOM_FOLLOWED}
        return self._keep(sender, frame, um_per_px)

    def _keep(self, sender: Sender, frame: Frame, um_per_px: float) -> PhoneScale:
        assert frame.framing and frame.picture is not None
        scale = PhoneScale(frame.framing, um_per_px, _view_radius_px(frame.picture))
        if sender.phone:
            with self._transactions.transaction() as transaction:
                keep_scale(transaction.connection, sender.phone, scale)
        return scale

    def _measuring(self, batch: _Batch, footage: Footage) -> Iterator[Frame]:
        for frame in footage.frames():
            self._check(batch)
            batch.share = frame.progress / 2
            yield frame
            del frame


def _footage(uploads: Sequence[Upload]) -> Footage:
    return Footage([upload.path for upload in uploads], MAX_PHOTO_PIXELS, MAX_DECODING_BYTES)


def _framings(uploads: Sequence[Upload]) -> list[Framing]:
    framings = []
    for upload in uploads:
        with suppress(UnreadableError):
            if not is_video(upload.path):
                header = read_header(upload.path)
                framings.append(Framing.of(header.size, header.optics))
    return list(dict.fromkeys(framings))


def _view_radius_px(picture: Picture) -> float | None:
    """How far from its middle a picture shows film: to the eyepiece's rim, or to the corners. None if unclear."""
    corner_px = math.hypot(*picture.shape[:2]) / 2
    if circle := find_circle(picture):
        return min(circle.radius, corner_px)
    return corner_px if normalise(picture, 100 / corner_px, 0.5).lit.all() else None
