"""The station, as the pages and the button see it. Any thread may call it."""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Self, TypeVar

from smearbox.hardware.button import Press
from smearbox.hardware.camera import Camera
from smearbox.hardware.clock import Clock
from smearbox.hardware.feedback import Feedback
from smearbox.reading.outcome import Reading
from smearbox.records.database import Database
from smearbox.records.faults import StorageError
from smearbox.records.fields import field_of_press
from smearbox.records.pictures import Pictures
from smearbox.station.bench.bench import Bench, StationSettings
from smearbox.station.bench.custody import Hand
from smearbox.station.bench.live import LiveView
from smearbox.station.bench.optics import Optics
from smearbox.station.bench.set_up import GuidedSetUp
from smearbox.station.bench.slides import Slides
from smearbox.station.bench.state import BenchFeed, BenchState, PressResult, SlideMode
from smearbox.station.bench.viewfinder import Viewfinder
from smearbox.station.examinations import Examinations
from smearbox.station.models.detectors import Models
from smearbox.station.models.installer import ModelInstaller
from smearbox.station.models.learning import Learning
from smearbox.station.models.unjudged import judge_leftovers
from smearbox.station.motors.drive import Drive, NamedMotors
from smearbox.station.motors.gearing_file import GearingFile
from smearbox.station.motors.motorised import Motorised
from smearbox.station.office.assurance import QualityAssurance
from smearbox.station.office.backups import Backups
from smearbox.station.office.reporting import Reporting
from smearbox.station.office.staff import Staff
from smearbox.station.opinions import Opinions
from smearbox.station.photos.counting import PhotoCounting
from smearbox.station.photos.inbox import Inbox
from smearbox.station.photos.uploads import Photos
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.station.review import Review
from smearbox.station.storage import StorageWatch
from smearbox.station.transactions import Transactions
from smearbox.station.worker import Worker
from smearbox.vision.detection import Picture
from smearbox.vision.frame_gates import Reason

_T = TypeVar("_T")
_CHORES_EVERY_S = 0.9

log = logging.getLogger(__name__)


class Station:
    """Joins the camera, the worker and the bench, and offers the use cases as `slides`, `review` and the like.

    `progress` is told of every turn of each loop, and `on_bench` of every state that the phones are shown.
    """

    def __init__(
        self,
        *,
        database: Database,
        pictures: Pictures,
        storage: StorageWatch,
        models: Models,
        optics: Optics,
        inbox: Inbox,
        camera: Camera,
        feedback: Feedback,
        clock: Clock,
        settings: StationSettings,
        motors: tuple[NamedMotors, GearingFile] | None = None,
        progress: Callable[[str], None] = lambda loop: None,
        on_bench: Callable[[BenchState], None] = lambda state: None,
    ) -> None:
        self.storage, self.optics = storage, optics
        self.thresholds, self.simulated = settings.thresholds, settings.simulated
        self.physical_presses = 0
        self._pictures = pictures
        self._database, self._models, self._clock, self._on_bench = database, models, clock, on_bench
        self._bench = bench = Bench(
            database=database,
            pictures=pictures,
            models=models,
            optics=optics,
            feedback=feedback,
            clock=clock,
            settings=settings,
        )
        self._worker = Worker(when_free=self._when_free, on_turn=lambda: progress("counting"))
        self._viewfinder = Viewfinder(camera, on_news=self._worker.nudge, on_turn=lambda: progress("camera"))
        self._pressing = threading.Lock()
        self._follows_records = False
        self._chores_at_s = self._tried_at_s = -math.inf

        self.feed = BenchFeed()
        self.live = LiveView(on_wanted=self._worker.nudge)
        self.transactions = transactions = Transactions(
            database, storage, clock, turn=self._turn, follow=bench.follow_records
        )
        self.slides = Slides(
            transactions,
            bench,
            models=models,
            optics=optics,
            pictures=pictures,
            storage=storage,
            simulated=self.simulated,
            forget_frames=self._viewfinder.forget_frames,
        )
        self.learning = Learning(transactions, pictures, models, optics)
        counting = PhotoCounting(
            transactions, database, pictures, models, self.thresholds, counter_on_stage=bench.counter_of
        )
        self.photos = Photos(transactions, counting, inbox, storage)
        self.examinations = Examinations(
            transactions, self.thresholds, unread_files=inbox.unread, on_signed=self._after_signing, demo=settings.demo
        )
        self.review = Review(transactions, pictures, models, self.thresholds)
        self.opinions = Opinions(transactions, pictures, self.thresholds)
        self.set_up = GuidedSetUp(transactions, bench, optics, self._viewfinder.take_still)
        self.motors = motors and Motorised(
            Drive(motors[0], self._still_for_motors, on_news=self._worker.nudge),
            motors[1],
            transactions,
            bench,
            optics=optics,
            clock=clock,
            thresholds=self.thresholds,
            in_turn=self._submit_scanned,
            on_field=self._show_scanned,
        )
        self.staff = Staff(
            transactions, database, clock, presses=lambda: self.physical_presses, idle_s=lambda: self.idle_s
        )
        self.installer = ModelInstaller(database, pictures, self.staff, self.paused)
        self.backups = Backups(database, pictures, storage=storage, staff=self.staff, clock=clock, paused=self.paused)
        self.quality = QualityAssurance(transactions, self.thresholds, on_round_closed=self.learning.wake)
        self.reporting = Reporting(transactions, database, pictures, models, self.staff, self.health)

    def __enter__(self) -> Self:
        self._models.reload()
        self.backups.discard_upload()
        self.photos.abandon()
        self.storage.start()
        self._viewfinder.start()
        self._when_free()
        self._worker.start()
        self.learning.start()
        if self.motors:
            self.motors.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        if self.motors:
            self.motors.close()
        self.photos.close()
        self.learning.close()
        self._worker.close()
        self._viewfinder.close()
        self.storage.close()
        self._database.close()

    @property
    def idle_s(self) -> float:
        """The time since a field was last tried on a slide."""
        return self._clock.elapsed_s() - self._tried_at_s

    def health(self) -> dict[str, str]:
        return {
            "camera": self._viewfinder.fault or "ok",
            "model": "damaged" if self._models.faults else "ok",
            "storage": self.storage.fault or "ok",
        }

    def press(self, slide_id: int, hand: Hand, press_key: str | None = None) -> PressResult:
        """Count the field in view, and return once it is stored. A `press_key` that comes again counts once."""
        return self._answered_before(slide_id, press_key) or self._press(slide_id, hand, press_key).result()

    def on_button(self, press: Press) -> None:
        """Take a press from the button's thread, which must not wait. The buzzer and the page tell its outcome."""
        if self.motors and self.motors.stopped_by_button():
            self._worker.nudge()
            return
        with suppress(RefusedError):
            if press is Press.COUNT:
                pressed: Future[None] | Future[PressResult] = self._scan() or self._press(None, None, None)
                # Only now, so that whoever sees this press also sees whether it is counting a slide.
                self.physical_presses += 1
            else:
                pressed = self._submit(lambda: self.slides.undo(None))
            pressed.add_done_callback(lambda done: _log_failure(done.exception()))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hold all work while the records or the models are replaced, and then take up what is there."""
        with self._worker.turn(lengthy=True):
            self.photos.abandon()
            if self.motors:
                self.motors.forget()
            try:
                yield
            finally:
                with suppress(RefusedError, StorageError), self._reporting():
                    self._models.reload()
                    self._bench.start_afresh()
                    self._take_up_records()
                self.transactions.refuse_waiting()
                self.learning.wake()

    def _answered_before(self, slide_id: int | None, press_key: str | None) -> PressResult | None:
        if press_key is None:
            return None
        with self._database.read() as connection:
            field = field_of_press(connection, press_key)
        if field and field.slide_id != slide_id:
            raise RefusedError(Refusal.CHANGED)
        return PressResult(field=field.id, cells=field.cells) if field else None

    def _press(self, slide_id: int | None, hand: Hand | None, press_key: str | None) -> Future[PressResult]:
        """The picture is taken now, for the slide that is on the stage now, however long it waits to be counted."""
        state = self.feed.state
        on_stage = state.on_stage.assessed.slide.id if state.on_stage else None
        refusal = state.obstacle if slide_id in (None, on_stage) else Refusal.NOT_ON_STAGE

        def job() -> PressResult:
            if order is None:
                raise RefusedError(refusal or Refusal.NO_SLIDE)
            picture = self._viewfinder.collect(order)
            if answered := self._answered_before(on_stage, press_key):
                return answered
            reading, result = self._bench.count_still(on_stage, picture, press_key)
            if hand:
                self._bench.touch(hand)
            if self.live.starved:
                self._post()
                self._show(picture, reading)
            return result

        # Stills are taken and collected in the same order.
        with self._pressing:
            if not refusal:
                self._tried_at_s = self._clock.elapsed_s()
            order = None if refusal else self._viewfinder.order_still()
            return self._submit(job)

    def _scan(self) -> Future[None] | None:
        """With motors, the button starts a scan of the slide that is ready now."""
        state, motors = self.feed.state, self.motors
        if not (motors and state.on_stage) or state.obstacle or state.on_stage.sweeping:
            return None
        self._tried_at_s, slide_id = self._clock.elapsed_s(), state.on_stage.assessed.slide.id
        return self._submit(lambda: motors.scan(slide_id, None))

    def _still_for_motors(self) -> Picture:
        picture = self._viewfinder.take_still()
        if self.live.starved:
            self.live.show(picture, (), None)
        return picture

    def _submit_scanned(self, count: Callable[[], int]) -> Future[int]:
        def job() -> int:
            with self._reporting():
                if self.storage.fault:
                    raise RefusedError(Refusal.STORAGE)
                return count()

        return self._worker.submit(job)

    def _show_scanned(self, picture: Picture, reading: Reading) -> None:
        self._tried_at_s = self._clock.elapsed_s()
        if self.live.wanted:
            self._show(picture, reading)

    def _submit(self, job: Callable[[], _T]) -> Future[_T]:
        """Queue a press of the button or of a phone, without waiting for it."""

        def attend() -> _T:
            with self._reporting(signal_refusal=True):
                return job()

        return self._worker.submit(attend)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._worker.turn(), self._reporting():
            yield

    @contextmanager
    def _reporting(self, *, signal_refusal: bool = False) -> Iterator[None]:
        """Show the phones what came of some work. `signal_refusal` has the buzzer tell of a refusal too."""
        try:
            yield
        except RefusedError as error:
            if signal_refusal:
                self._bench.note_refusal(error.refusal)
            raise
        except StorageError as error:
            self.storage.report(error)
            self._follows_records = False
            if signal_refusal:
                self._bench.note_refusal(Refusal.STORAGE)
            raise
        finally:
            self._post()

    def _when_free(self) -> None:
        with suppress(RefusedError, StorageError), self._reporting():
            self._do_chores()
        # The motors' own pictures are the live view meanwhile.
        if self.motors and self.motors.busy:
            return
        sweeping = self._bench.mode is SlideMode.SWEEPING
        tracking = sweeping or self._bench.way is not None
        if (tracking or self.live.wanted) and (frame := self._viewfinder.next_frame(and_another=tracking)) is not None:
            with suppress(RefusedError, StorageError), self._reporting(signal_refusal=sweeping):
                if sweeping:
                    self._sweep(frame)
                else:
                    self._preview(frame)

    def _after_signing(self) -> None:
        self.learning.wake()
        self.photos.tidy()

    def _do_chores(self) -> None:
        if self._bench.mode is SlideMode.SWEEPING and self._viewfinder.fault:
            self._bench.note_view(Reason.UNREADABLE)
        self._bench.check_the_time()
        if self._clock.elapsed_s() - self._chores_at_s < _CHORES_EVERY_S:
            return
        self._chores_at_s = self._clock.elapsed_s()
        self._models.load_missing()
        self.photos.tidy()
        if not self._follows_records:
            self._take_up_records()
        if self.storage.short_of_room:
            self.storage.make_room()

    def _take_up_records(self) -> None:
        if not self.storage.fault:
            judge_leftovers(self._database, self._pictures, self._models)
        self._bench.follow_records()
        self._follows_records = True

    def _sweep(self, frame: Picture) -> None:
        if self.storage.fault:
            raise RefusedError(Refusal.STORAGE)
        reading = self._bench.count_swept(frame)
        if reading.used:
            self._tried_at_s = self._clock.elapsed_s()
        if self.live.wanted:
            self._show(frame, reading)

    def _show(self, picture: Picture, reading: Reading) -> None:
        self.live.show(picture, self._bench.in_view(), reading.focus)

    def _preview(self, frame: Picture) -> None:
        way = self._bench.lead_on(frame)
        # Boxes round every other object would hide the one that is sought.
        detector, sought_um = (None, way.offset_um) if way else (self._bench.detector(), None)
        calibration, viewfinder = self.optics.calibration, self._viewfinder
        if quality := self.live.preview(
            frame, calibration, detector, give_way=lambda: viewfinder.has_stills, sought_um=sought_um
        ):
            self._bench.note_view(quality.reason)

    def _post(self) -> None:
        bench = self._bench
        if self.motors:
            self.motors.follow(bench.on_stage)
        motors = self.motors.state if self.motors else None
        obstacle = bench.obstacle() or (Refusal.MOTORS_BUSY if motors and motors.task else None)
        state = BenchState(
            on_stage=bench.on_stage,
            obstacle=Refusal.STORAGE if self.storage.fault else obstacle,
            last=bench.last,
            way=bench.way,
            signals=bench.signals,
            camera_fault=self._viewfinder.fault,
            model_faults=self._models.faults,
            storage_fault=self.storage.fault,
            clock_trusted=self._clock.trusted,
            set_up=self.optics.calibration is not None,
            motors=motors,
        )
        self._on_bench(state)
        self.feed.post(state)


def _log_failure(error: BaseException | None) -> None:
    if error and not isinstance(error, RefusedError | StorageError):
        log.error("A job failed", exc_info=error)
