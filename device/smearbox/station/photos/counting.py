"""Count picture and video files as a slide's fields, in the order and at the scales at which `scan` reads them."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from smearbox.exam.thresholds import Thresholds
from smearbox.reading.files.frames import Footage, Frame
from smearbox.reading.outcome import Reading, Sighting
from smearbox.reading.scales import Scales
from smearbox.reading.scanner import ScannedField, scan_frames
from smearbox.reading.stacks import sharpest_first
from smearbox.records.database import Database
from smearbox.records.fields import field_of_press, fields_of, last_field_of, remove_fields
from smearbox.records.photos import Photo, counted_for_another, finish_photo, note_scale, photos_of, provide_photo
from smearbox.records.pictures import Pictures
from smearbox.records.slides import Slide
from smearbox.records.suspects import suspects_of
from smearbox.station.case import open_slide
from smearbox.station.counting import Shot, SlideCounter
from smearbox.station.models.detectors import Models
from smearbox.station.sources import Source, SourceKind
from smearbox.station.transactions import Transactions
from smearbox.translations import N_
from smearbox.vision.calibration import COARSEST_USABLE_UM_PER_PX
from smearbox.vision.detection import Picture
from smearbox.vision.dust import DustWatch
from smearbox.vision.frame_gates import Reason

# Why a whole file is set aside: it shows only its photo's film, another patient has it, or a set-up would refuse it.
LIVE_CLIP, OTHER_PATIENT, TOO_COARSE = "live-clip", "other-patient", "too-coarse"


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


def has_other_scale(photo: Photo, scales: Scales) -> bool:
    """Whether a file was read at another scale than is now given for it."""
    given = photo.long_px and photo.short_px and scales.given_for((photo.long_px, photo.short_px))
    return bool(given and given != photo.um_per_px)


class PhotoCounting:
    """Each frame is decoded freely and counted in a turn of its own, so presses and decisions go on in between.

    `counter_on_stage` gives the counter of the slide on the stage, if it is that slide.
    """

    def __init__(
        self,
        transactions: Transactions,
        database: Database,
        pictures: Pictures,
        models: Models,
        thresholds: Thresholds,
        *,
        counter_on_stage: Callable[[Slide], SlideCounter | None],
    ) -> None:
        self._transactions, self._database, self._pictures = transactions, database, pictures
        self._models, self._thresholds, self._counter_on_stage = models, thresholds, counter_on_stage
        self._off_stage: SlideCounter | None = None

    def count(
        self,
        slide_id: int,
        source: Source,
        files: Mapping[Path, SlideFile],
        footage: Footage,
        scales: Scales,
        *,
        check: Callable[[], None],
        trusts: Callable[[Frame], bool] = lambda frame: True,
    ) -> Iterator[ScannedField]:
        """What came of each frame. None is counted twice, and one that lacks a scale is left for later.

        `check` may refuse to go on, and `trusts` a scale.
        """
        self._drop_for_another_scale(slide_id, set(files.values()), scales, check)
        with self._transactions.transaction() as transaction:
            check()
            open_slide(transaction.connection, slide_id)
            photos = {p: provide_photo(transaction.connection, slide_id, f.name, f.sha256) for p, f in files.items()}
            for clip in footage.live_clips:
                finish_photo(transaction.connection, photos[clip].id, LIVE_CLIP)
            foreign = {
                path
                for path, photo in photos.items()
                if not photo.fields and counted_for_another(transaction.connection, slide_id, photo.sha256)
            }
            for path in foreign:
                finish_photo(transaction.connection, photos[path].id, OTHER_PATIENT)
        coarse: set[Path] = set()
        reasons: dict[Path, Counter[Reason]] = defaultdict(Counter)
        unscaled: set[Path] = set()
        lengths: dict[Path, int] = {}

        def scale_of(frame: Frame) -> float | None:
            if (photo := photos[frame.source]).counted:
                return photo.um_per_px
            return scales.of(frame) if frame.source not in unscaled and trusts(frame) else None

        def count(frame: Frame, picture: Picture, um_per_px: float) -> tuple[Reading, Sequence[Sighting]]:
            photo = photos[frame.source]
            key = photo.press_key(frame.index)
            with self._transactions.turn():
                check()
                with self._database.read() as connection:
                    slide, last_field = open_slide(connection, slide_id), last_field_of(connection, slide_id)
                    if photo.counted or field_of_press(connection, key):
                        return Reading(Reason.REPEAT), ()
                if frame.framing and not reasons[frame.source]:
                    with self._database.write() as connection:
                        note_scale(connection, photo.id, source.phone, frame.framing, um_per_px)
                if source.kind is SourceKind.PHONE and um_per_px > COARSEST_USABLE_UM_PER_PX:
                    coarse.add(frame.source)
                    return Reading(Reason.NOT_A_FILM), ()
                if not footage.has_room_to_read(picture, um_per_px):
                    return Reading(Reason.TOO_LARGE), ()
                shot = Shot(picture, source, frame.moving, key, um_per_px, photo.name + frame.part)
                return self._counter(slide, last_field).count(shot)

        try:
            own = filter(lambda frame: frame.source not in foreign, sharpest_first(footage, scales))
            for scanned in scan_frames(own, scale_of, count):
                path, came = scanned.frame.source, reasons[scanned.frame.source]
                if scanned.lacks_scale:
                    unscaled.add(path)
                else:
                    came[scanned.reason or Reason.REPEAT] += 1
                # A stack's last page may come first.
                if scanned.frame.last:
                    lengths[path] = (scanned.frame.index or 0) + 1
                if path not in unscaled and came.total() >= lengths.get(path, math.inf):
                    with self._transactions.turn(), self._database.write() as connection:
                        check()
                        finish_photo(
                            connection, photos[path].id, TOO_COARSE if path in coarse else came.most_common(1)[0][0]
                        )
                yield scanned
                del scanned
        finally:
            self._off_stage = None

    def _drop_for_another_scale(
        self, slide_id: int, files: Collection[SlideFile], scales: Scales, check: Callable[[], None]
    ) -> None:
        """Files that come again with a corrected scale are counted anew, if that loses no other field or decision."""
        with self._transactions.transaction() as transaction:
            check()
            connection = transaction.connection
            again = [each for each in photos_of(connection, slide_id) if SlideFile(each.name, each.sha256) in files]
            if (
                not any(photo.fields and has_other_scale(photo, scales) for photo in again)
                or sum(photo.fields for photo in again) < len(fields_of(connection, slide_id))
                or any(sight.suspect.verdict or sight.evidence for sight in suspects_of(connection, slide_id))
            ):
                return
            serial = open_slide(connection, slide_id).serial
            names = remove_fields(connection, slide_id)
            transaction.audit("smearbox", N_("Cleared a film's count"), str(serial))
        for name in names:
            self._pictures.remove(name)

    def _counter(self, slide: Slide, last_field: int | None) -> SlideCounter:
        """The slide may be parked, resumed, pressed or undone between any two frames."""
        if counter := self._counter_on_stage(slide):
            self._off_stage = None
            return counter
        if not self._off_stage or self._off_stage.assessed.last_field != last_field:
            dust = {slide.film: DustWatch()}
            self._off_stage = SlideCounter(slide, self._database, self._pictures, self._models, self._thresholds, dust)
        return self._off_stage
