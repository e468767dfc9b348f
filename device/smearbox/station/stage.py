"""What is under the objective, and whether it may be counted. Only the station's worker calls this."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from smearbox.exam.thresholds import DEFAULTS, Thresholds
from smearbox.hardware.feedback import Feedback, Signal
from smearbox.reading.outcome import Reading
from smearbox.records.database import Database
from smearbox.records.pictures import Pictures
from smearbox.records.slides import slide_on_stage
from smearbox.station.counting import Counting
from smearbox.station.models import Models
from smearbox.station.optics import Optics
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.station.state import Attempt
from smearbox.vision.calibration import Calibration
from smearbox.vision.detection import Picture
from smearbox.vision.detector import Detector
from smearbox.vision.quality import Reason

_FAULTS = (Refusal.CAMERA, Refusal.MODEL, Refusal.STORAGE)
# How long the page goes on showing what one frame of a sweep had to say.
_LINGER_S = 1.5


@dataclass(frozen=True, kw_only=True)
class Practice:
    """How this box works. After `long_pause_s` without a field, it asks which slide is on the stage."""

    thresholds: Thresholds = DEFAULTS
    long_pause_s: float = 300.0
    simulated: bool = False


class Stage:
    def __init__(
        self,
        database: Database,
        pictures: Pictures,
        models: Models,
        optics: Optics,
        feedback: Feedback,
        practice: Practice,
    ) -> None:
        self.counting: Counting | None = None
        self.attempt: Attempt | None = None
        self.attempts = 0
        self.tried_at = -math.inf
        self._database = database
        self._pictures = pictures
        self._models = models
        self._optics = optics
        self._feedback = feedback
        self._practice = practice
        self._attempt_at = -math.inf

    def follow_records(self) -> None:
        """Take up the slide that the records have on the stage. A new one is not counted until it is identified."""
        with self._database.read() as connection:
            slide = slide_on_stage(connection)
        if slide and self.counting and self.counting.slide.id == slide.id:
            had_enough = self.counting.assessed.assessment.enough
            self.counting.refresh()
            # A first confirmed parasite can make the film enough while the stage is still moving.
            if self.counting.sweeping and self.counting.assessed.assessment.enough and not had_enough:
                self._end_sweep(self.counting)
        else:
            thresholds, dust = self._practice.thresholds, self._optics.dust
            self.counting = Counting(slide, self._database, self._pictures, thresholds, dust) if slide else None
            self.attempt = None

    def holding(self, slide_id: int | None) -> Counting:
        """The slide on the stage, which must be `slide_id` if that is given."""
        if slide_id is not None and not (self.counting and self.counting.slide.id == slide_id):
            raise RefusedError(Refusal.NOT_ON_STAGE)
        if self.counting is None:
            raise RefusedError(Refusal.NO_SLIDE)
        return self.counting

    def identified(self, slide_id: int | None) -> Counting:
        counting = self.holding(slide_id)
        if not counting.identified:
            raise RefusedError(Refusal.WHICH_SLIDE)
        return counting

    def ready(self, slide_id: int | None) -> tuple[Counting, Detector, Calibration]:
        counting = self.identified(slide_id)
        if counting.examination.simulated != self._practice.simulated:
            raise RefusedError(Refusal.SIMULATED)
        detector = self._models.detector(counting.slide.film)
        if detector.bundle.sha256 != counting.slide.bundle_sha256:
            raise RefusedError(Refusal.MODEL_CHANGED)
        if self._optics.calibration is None:
            raise RefusedError(Refusal.NOT_SET_UP)
        return counting, detector, self._optics.calibration

    def obstacle(self) -> Refusal | None:
        try:
            self.ready(None)
        except RefusedError as error:
            return error.refusal
        return None

    def identify(self, slide_id: int) -> None:
        counting = self.holding(slide_id)
        counting.identified, counting.active_at = True, time.monotonic()
        self.attempt = None
        # Taking up a long slide's covered film now keeps that wait out of the first press.
        with suppress(RefusedError):
            counting.reader(*self.ready(slide_id)[1:])

    def notice_pause(self) -> None:
        if self.counting and time.monotonic() - self.counting.active_at > self._practice.long_pause_s:
            self.counting.identified = self.counting.sweeping = False

    def press(self, slide_id: int | None, picture: Picture, press_key: str | None) -> tuple[Reading, Attempt]:
        counting, detector, calibration = self.ready(slide_id)
        started, had_enough = time.perf_counter(), counting.assessed.assessment.enough
        reading, attempt = counting.count(picture, detector, calibration, moving=False, press_key=press_key)
        attempt = replace(attempt, strong_suspect=False, ms=(time.perf_counter() - started) * 1000)
        now_enough = counting.assessed.assessment.enough and not had_enough
        self._tell(
            attempt, Signal.REFUSED if attempt.field is None else Signal.ENOUGH if now_enough else Signal.COUNTED
        )
        return reading, attempt

    def sweep(self, frame: Picture) -> Reading:
        """A sweep ends by itself at enough film, so that the suspects hold still for their review."""
        counting, detector, calibration = self.ready(None)
        had_enough = counting.assessed.assessment.enough
        reading, attempt = counting.count(frame, detector, calibration, moving=True, press_key=None)
        if attempt.field:
            self.tried_at = time.monotonic()
        news = Attempt(
            reason=None if attempt.reason is Reason.REPEAT else attempt.reason,
            hint=attempt.hint,
            strong_suspect=attempt.strong_suspect,
        )
        lingering = self.attempt if time.monotonic() - self._attempt_at < _LINGER_S else None
        if counting.assessed.assessment.enough and not had_enough:
            self._end_sweep(counting)
        elif news.strong_suspect:
            self._tell(news, Signal.SUSPECT)
        elif news != Attempt() and not (lingering and lingering.strong_suspect):
            self._tell(news, Signal.REFUSED if self.attempt is None else None)
        elif not lingering:
            self.attempt = None
        return reading

    def undo(self, slide_id: int | None, field_id: int | None) -> None:
        self.identified(slide_id).undo(field_id)
        self._tell(Attempt(undone=True), Signal.UNDONE)

    def refuse(self, refusal: Refusal) -> None:
        if self.counting:
            self.counting.sweeping = False
        self._tell(Attempt(refusal=refusal), Signal.FAULT if refusal in _FAULTS else Signal.REFUSED)

    def _end_sweep(self, counting: Counting) -> None:
        counting.sweeping = False
        self._tell(None, Signal.ENOUGH)

    def _tell(self, attempt: Attempt | None, signal: Signal | None) -> None:
        self.attempt, self._attempt_at = attempt, time.monotonic()
        if signal:
            self.attempts += 1
            self._feedback.signal(signal)
