"""The slide on the microscope's stage, counted only while it is named. All of it happens in the worker's turn."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from smearbox.exam.thresholds import DEFAULTS, Thresholds
from smearbox.hardware.clock import Clock
from smearbox.hardware.feedback import Feedback, Signal
from smearbox.reading.ledger import cells_in
from smearbox.reading.outcome import Reading
from smearbox.reading.registration.coverage_map import CoverageMap
from smearbox.reading.wayfinder import Place
from smearbox.records.database import Database
from smearbox.records.pictures import Pictures
from smearbox.records.scan_places import ScanPlace
from smearbox.records.slides import Slide, slide_on_stage
from smearbox.station.bench.custody import Custody, Hand
from smearbox.station.bench.leading import Lead, Way
from smearbox.station.bench.optics import Optics
from smearbox.station.bench.state import OnStage, PressResult, SlideMode
from smearbox.station.counting import Shot, SlideCounter
from smearbox.station.models.detectors import Models
from smearbox.station.refusals import Refusal, RefusedError, found
from smearbox.vision.detection import Detection, Picture
from smearbox.vision.detector import Detector
from smearbox.vision.frame_gates import Reason

_FAULTS = (Refusal.CAMERA, Refusal.MODEL, Refusal.STORAGE)
# How long the page goes on showing what one frame of a sweep had to say.
_LINGER_S = 1.5


@dataclass(frozen=True, kw_only=True)
class StationSettings:
    """How this box works. After `long_pause_s` without a field, it asks which slide is on the stage."""

    thresholds: Thresholds = DEFAULTS
    long_pause_s: float = 300.0
    simulated: bool = False
    demo: bool = False


class Bench:
    """The one owner of the slide on the stage. `last` is its latest news, and `signals` counts those given."""

    def __init__(
        self,
        *,
        database: Database,
        pictures: Pictures,
        models: Models,
        optics: Optics,
        feedback: Feedback,
        clock: Clock,
        settings: StationSettings,
    ) -> None:
        self.last: PressResult | None = None
        self.signals = 0
        self._database, self._pictures, self._models, self._optics = database, pictures, models, optics
        self._feedback, self._clock, self._settings = feedback, clock, settings
        self._custody = Custody(clock.elapsed_s, settings.long_pause_s)
        self._counter: SlideCounter | None = None
        self._sweeping = False
        self._lead: Lead | None = None
        self._last_at_s = self._led_from_s = -math.inf

    @property
    def mode(self) -> SlideMode:
        if self._counter is None:
            return SlideMode.NONE
        if not self._custody.named:
            return SlideMode.UNIDENTIFIED
        return SlideMode.SWEEPING if self._sweeping else SlideMode.READY

    @property
    def on_stage(self) -> OnStage | None:
        return self.holding(None) if self._counter else None

    @property
    def way(self) -> Way | None:
        return self._lead.way if self._lead else None

    def follow_records(self) -> None:
        """Take up the slide that the records have on the stage. A new one is not counted until it is identified."""
        with self._database.read() as connection:
            slide = slide_on_stage(connection)
        if not (slide and self._counter and self._counter.slide.id == slide.id):
            self._put_on(slide)
            return
        had_reached, had_result = _reached(self._counter), self._counter.examination.result_id
        last_field = self._counter.assessed.last_field
        self._counter.refresh()
        if self._counter.assessed.last_field != last_field:
            self._lead = None
        # Whoever has signed is done with this slide for now, even if its count is pending.
        if self._counter.examination.result_id != had_result:
            self._custody.change_slide(ended=True)
        # A first confirmed parasite can make the film enough while the stage is still moving.
        if self.mode is SlideMode.SWEEPING and _reached(self._counter) > had_reached:
            self._end_sweep()

    def start_afresh(self) -> None:
        """Forget the slide, since the records or the models were replaced, and take up what is there now."""
        if not self._custody.ended:
            self._custody.touch(None)
        self._put_on(None)
        self.follow_records()

    def is_free_for(self, hand: Hand) -> bool:
        return self._custody.is_free_for(hand)

    def touch(self, hand: Hand | None) -> None:
        self._custody.touch(hand)

    def identify(self, slide_id: int, hand: Hand) -> None:
        """The reader says that this slide is the one under the objective."""
        self._holding(slide_id)
        self._sweeping &= self._custody.named
        self._custody.name(hand)
        self.last = None
        # Taking up a long slide's covered film now keeps that wait out of the first press.
        with suppress(RefusedError):
            self._ready(slide_id).reader(self._optics.source)

    def leave(self, hand: Hand | None) -> None:
        """Somebody wants the microscope for something else, so nothing is counted until a slide is named again."""
        self._lead = None
        if not self._custody.ended:
            self._custody.touch(hand)
        self._custody.change_slide(ended=self._custody.ended or self._custody.keeper is not None)

    def check_the_time(self) -> None:
        was_sweeping = self.mode is SlideMode.SWEEPING
        self._custody.check_the_time(moving=was_sweeping)
        if was_sweeping and not self._custody.named:
            self.note_refusal(Refusal.WHICH_SLIDE)
        if self._clock.elapsed_s() - self._led_from_s > self._settings.long_pause_s:
            self._lead = None

    def note_view(self, reason: Reason | None) -> None:
        self._custody.note_view(reason)

    def start_sweep(self, slide_id: int) -> None:
        self.check_the_time()
        self._ready(slide_id)
        self._custody.note_work()
        self._sweeping, self.last, self._lead = True, None, None

    def stop_sweep(self, slide_id: int) -> None:
        self._holding(slide_id)
        self._halt()
        self.last = None

    def lead_to(self, slide_id: int, suspect_id: int, place: Place) -> None:
        """Lead the hand to a suspect, until film is counted. That counts nothing, so the slide need not be named."""
        wayfinder = self._equipped(slide_id).reader(self._optics.source).wayfinder()
        if self.mode is SlideMode.SWEEPING:
            # Whoever is sweeping may be another reader, with their eyes on the microscope.
            self._end_sweep(Signal.REFUSED)
        self._lead = Lead(suspect_id, place, wayfinder, found(self._optics.calibration).um_per_px)
        self._led_from_s = self._clock.elapsed_s()

    def stop_leading(self, suspect_id: int) -> None:
        if self.way and self.way.suspect == suspect_id:
            self._lead = None

    def lead_on(self, frame: Picture) -> Way | None:
        """The way from the camera's latest frame, if a suspect is being sought."""
        if not (self._optics.calibration and self._optics.calibration.fits(frame)):
            self._lead = None
        if self._lead and self._lead.follow(frame):
            self._tell(None, Signal.SUSPECT)
        return self.way

    def start_scan(self, slide_id: int) -> bool:
        """Make way for the motors. Says whether the reader has only just named the slide."""
        self.stop_sweep(slide_id)
        self._ready(slide_id)
        self._custody.note_work()
        self._lead = None
        return self._custody.just_named

    def end_scan(self, signal: Signal, *, in_doubt: bool = False) -> None:
        """A scan is `in_doubt` if it has met film that it did not expect."""
        if in_doubt:
            self._custody.doubt()
        self._tell(self.last, signal)

    def note_set_aside(self, reason: Reason | None) -> None:
        self._tell(PressResult(reason=reason), None)

    def note_undo(self) -> None:
        self._tell(PressResult(undone=True), Signal.UNDONE)

    def note_refusal(self, refusal: Refusal) -> None:
        self._halt()
        self._tell(PressResult(refusal=refusal), Signal.FAULT if refusal in _FAULTS else Signal.REFUSED)

    def count_still(self, slide_id: int | None, picture: Picture, press_key: str | None) -> tuple[Reading, PressResult]:
        started_s = time.perf_counter()
        reading, result, now_enough = self._count(slide_id, Shot(picture, self._optics.source, press_key=press_key))
        result = replace(result, ms=(time.perf_counter() - started_s) * 1000)
        in_vain = result.field is None or reading.wrong_scale
        self._tell(result, Signal.REFUSED if in_vain else Signal.ENOUGH if now_enough else Signal.COUNTED)
        return reading, result

    def count_swept(self, frame: Picture) -> Reading:
        """A sweep ends by itself at enough film, so that the suspects hold still for their review."""
        reading, result, now_enough = self._count(None, Shot(frame, self._optics.source, moving=True))
        news = PressResult(
            reason=None if result.reason is Reason.REPEAT else result.reason,
            hint=result.hint,
            strong_suspect=reading.strong_suspect,
        )
        lingering = self.last if self._clock.elapsed_s() - self._last_at_s < _LINGER_S else None
        if reading.wrong_scale:
            self._end_sweep(Signal.REFUSED)
        elif now_enough:
            self._end_sweep()
        elif news.strong_suspect:
            self._tell(news, Signal.SUSPECT)
        elif news != PressResult() and not (lingering and lingering.strong_suspect):
            self._tell(news, Signal.REFUSED if self.last is None else None)
        elif not lingering:
            self.last = None
        return reading

    def count_scanned(self, slide_id: int, picture: Picture, place: ScanPlace, *, keep: bool) -> tuple[Reading, int]:
        """Gives the reading, and its new suspects. The buzzer tells as soon as the slide looks positive."""
        self.check_the_time()
        # The scan has laid this picture on the slide's own film, so a stretch of bare glass puts nothing in doubt.
        self._custody.note_work()
        counter = self._holding(slide_id)
        had_looked_positive = counter.assessed.assessment.advice.early
        reading, result, _ = self._count(slide_id, Shot(picture, self._optics.source, place=place, keep=keep))
        if counter.assessed.assessment.advice.early and not had_looked_positive:
            self._tell(None, Signal.SUSPECT)
        return reading, result.suspects

    def counter_of(self, slide: Slide) -> SlideCounter | None:
        """The counter of this slide if it is on the stage, for its photos."""
        return self._counter if self._counter and self._counter.slide.id == slide.id else None

    def holding(self, slide_id: int | None) -> OnStage:
        """What is on the stage, which must be `slide_id` if that is given."""
        counter = self._holding(slide_id)
        return OnStage(counter.examination, counter.assessed, self.mode, self._custody.keeper, self._custody.ended)

    def identified(self, slide_id: int | None) -> OnStage:
        """What is on the stage, which the reader must have identified."""
        on_stage = self.holding(slide_id)
        if not on_stage.identified:
            raise RefusedError(Refusal.WHICH_SLIDE)
        return on_stage

    def obstacle(self) -> Refusal | None:
        """Why a press would be refused."""
        try:
            self._ready(None)
        except RefusedError as error:
            return error.refusal
        return None

    def detector(self) -> Detector | None:
        """The detector that would count a press, if one would be counted."""
        return None if self.obstacle() else self._models.detector_of(self._holding(None).slide)

    def coverage_map(self, slide_id: int) -> CoverageMap:
        """The map counts nothing, so the slide need not be identified."""
        return self._equipped(slide_id).reader(self._optics.source).coverage_map()

    def in_view(self) -> list[Detection]:
        """The counted objects in the picture that was read last."""
        return self._holding(None).in_view()

    def _halt(self) -> None:
        # Once a sweep has ended, nothing would notice whether the film that comes back is the same.
        if self._sweeping and self._custody.off_film:
            self._custody.doubt()
        self._sweeping = False

    def _put_on(self, slide: Slide | None) -> None:
        parts = self._database, self._pictures, self._models, self._settings.thresholds, self._optics.dust
        self._counter = SlideCounter(slide, *parts) if slide else None
        self._custody.change_slide(ended=slide is None)
        self.last = self._lead = None

    def _holding(self, slide_id: int | None) -> SlideCounter:
        if slide_id is not None and not (self._counter and self._counter.slide.id == slide_id):
            raise RefusedError(Refusal.NOT_ON_STAGE)
        if self._counter is None:
            raise RefusedError(Refusal.NO_SLIDE)
        return self._counter

    def _ready(self, slide_id: int | None) -> SlideCounter:
        self.identified(slide_id)
        return self._equipped(slide_id)

    def _equipped(self, slide_id: int | None) -> SlideCounter:
        counter = self._holding(slide_id)
        if counter.examination.simulated != self._settings.simulated:
            raise RefusedError(Refusal.SIMULATED)
        self._models.detector_of(counter.slide)
        if self._optics.calibration is None:
            raise RefusedError(Refusal.NOT_SET_UP)
        return counter

    def _count(self, slide_id: int | None, shot: Shot) -> tuple[Reading, PressResult, bool]:
        """The one way in for the camera's pictures. Says what one added, and whether it made the film enough."""
        self.check_the_time()
        counter = self._ready(slide_id)
        had_reached, self._lead = _reached(counter), None
        reading, suspects = counter.count(shot)
        result = PressResult(reason=reading.reason, hint=reading.hint)
        if reading.used:
            self._custody.note_work(counted=True)
            cells, new = cells_in(reading, counter.slide.film), sum(seen.counted for seen in suspects)
            result = replace(result, field=counter.assessed.last_field, cells=cells, suspects=new)
        self.note_view(reading.reason)
        return reading, result, _reached(counter) > had_reached

    def _end_sweep(self, signal: Signal = Signal.ENOUGH) -> None:
        self._halt()
        self._tell(None, signal)

    def _tell(self, result: PressResult | None, signal: Signal | None) -> None:
        self.last, self._last_at_s = result, self._clock.elapsed_s()
        if signal:
            self.signals += 1
            self._feedback.signal(signal)


def _reached(counter: SlideCounter) -> int:
    """How many of a count's two halts the film has come to: an early review, and its end."""
    assessment = counter.assessed.assessment
    return 0 if not assessment.enough else 1 if assessment.advice.early else 2
