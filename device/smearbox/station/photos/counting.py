"""Count picture and video files as a slide's fields, in the order and at the scales at which `scan` reads them."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from smearbox.exam.thresholds import Thresholds
from smearbox.reading.files.frames import Footage, Frame
from smearbox.reading.scales import Scales
from smearbox.reading.scanner import unfit
from smearbox.reading.stacks import sharpest_first
from smearbox.records.database import Database
from smearbox.records.fields import field_of_press, last_field_of
from smearbox.records.photos import Photo, finish_photo, note_scale, provide_photo
from smearbox.records.pictures import Pictures
from smearbox.records.slides import Slide
from smearbox.station.case import open_slide
from smearbox.station.counting import SlideCounter
from smearbox.station.models.detectors import Models
from smearbox.station.transactions import Transactions
from smearbox.vision.dust import DustWatch
from smearbox.vision.frame_gates import Reason

# Why a file is set aside that shows nothing but its photo's film.
LIVE_CLIP = "live-clip"


def set_up_of(phone: str | None) -> str:
    """What the box has learnt on its own camera does not hold for a phone's, so each phone is a set-up of its own."""
    return f"photos {phone or ''}"


@dataclass(frozen=True)
class SlideFile:
    """`name` is what its owner calls the file."""

    name: str
    sha256: str

    @classmethod
    def at(cls, path: Path, name: str) -> "SlideFile":
        try:
            with path.open("rb") as file:
                return cls(name, hashlib.file_digest(file, "sha256").hexdigest())
        except OSError:
            # Reading it will say what is wrong.
            return cls(name, "")


@dataclass(frozen=True)
class CountedFrame:
    """A frame that `needs_scale` is left for later. One that is `used` has just been added to the tally."""

    frame: Frame
    um_per_px: float | None
    reason: Reason | None = None
    problem: str = ""
    used: bool = False
    needs_scale: bool = False


class PhotoCounting:
    """Each frame is decoded freely and counted in a turn of its own, so presses and decisions go on in between.

    `counter_on_stage` gives the counter of the slide on the stage, if it is that slide. Where no thread is
    `trailing` behind with the second look, it is taken at once.
    """

    def __init__(
        self,
        changes: Transactions,
        database: Database,
        pictures: Pictures,
        models: Models,
        thresholds: Thresholds,
        *,
        counter_on_stage: Callable[[Slide], SlideCounter | None],
        trailing: bool = True,
    ) -> None:
        self._trailing = trailing
        self._changes, self._database, self._pictures = changes, database, pictures
        self._models, self._thresholds, self._counter_on_stage = models, thresholds, counter_on_stage
        self._off_stage: SlideCounter | None = None

    def count(
        self,
        slide_id: int,
        files: Mapping[Path, SlideFile],
        footage: Footage,
        scales: Scales,
        *,
        check: Callable[[], None],
        phone: str | None = None,
        trusts: Callable[[Frame], bool] = lambda frame: True,
    ) -> Iterator[CountedFrame]:
        """What came of each frame. None is counted twice. `check` may refuse to go on, and `trusts` a scale."""
        with self._changes.transaction() as transaction:
            check()
            slide = open_slide(transaction.connection, slide_id)
            self._models.provide_slide(transaction.connection, slide.serial, slide.film, set_up_of(phone))
            photos = {p: provide_photo(transaction.connection, slide_id, f.name, f.sha256) for p, f in files.items()}
            for clip in footage.live_clips:
                finish_photo(transaction.connection, photos[clip].id, LIVE_CLIP)
        reasons: dict[Path, Counter[Reason]] = defaultdict(Counter)
        unscaled: set[Path] = set()
        lengths: dict[Path, int] = {}
        try:
            for frame in sharpest_first(footage, scales):
                photo, came = photos[frame.source], reasons[frame.source]
                um_per_px = scales.of(frame) if frame.source not in unscaled and trusts(frame) else None
                with self._changes.turn():
                    check()
                    counted = self._count(slide_id, photo, frame, um_per_px, phone, first=not came)
                    if counted.needs_scale:
                        unscaled.add(frame.source)
                    else:
                        came[counted.reason or Reason.REPEAT] += 1
                    # A stack's last page may come first.
                    if frame.last:
                        lengths[frame.source] = (frame.index or 0) + 1
                    if frame.source not in unscaled and came.total() >= lengths.get(frame.source, math.inf):
                        with self._database.write() as connection:
                            finish_photo(connection, photo.id, came.most_common(1)[0][0])
                yield counted
                del frame, counted
        finally:
            self._off_stage = None

    def _count(
        self, slide_id: int, photo: Photo, frame: Frame, um_per_px: float | None, phone: str | None, *, first: bool
    ) -> CountedFrame:
        key = photo.press_key(frame.index)
        with self._database.read() as connection:
            slide, last_field = open_slide(connection, slide_id), last_field_of(connection, slide_id)
            if photo.counted or field_of_press(connection, key):
                return CountedFrame(frame, um_per_px)
        if refused := unfit(frame, um_per_px):
            return CountedFrame(frame, um_per_px, refused.reason, refused.problem, needs_scale=refused.lacks_scale)
        assert frame.picture is not None and frame.framing and um_per_px
        detector = self._models.detector_of(slide)
        if first:
            with self._database.write() as connection:
                note_scale(connection, photo.id, phone, frame.framing, um_per_px)
        reading = self._counter(slide, last_field).count_photo(
            frame.picture, detector, um_per_px, moving=frame.moving, press_key=key, source=photo.name + frame.part
        )
        return CountedFrame(frame, um_per_px, reading.reason, used=reading.used)

    def _counter(self, slide: Slide, last_field: int | None) -> SlideCounter:
        """The slide may be parked, resumed, pressed or undone between any two frames."""
        if counter := self._counter_on_stage(slide):
            self._off_stage = None
            return counter
        if not self._off_stage or self._off_stage.assessed.last_field != last_field:
            dust = {slide.film: DustWatch()}
            self._off_stage = SlideCounter(
                slide, self._database, self._pictures, self._thresholds, dust, trailing=self._trailing
            )
        return self._off_stage
