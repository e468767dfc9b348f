"""What a reader asks of the motors: a scan, a suspect under the objective, a move by hand, and to stop."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress

from smearbox.errors import SmearboxError
from smearbox.exam.terms import Film
from smearbox.exam.thresholds import Thresholds
from smearbox.hardware.clock import Clock
from smearbox.hardware.feedback import Signal
from smearbox.reading.outcome import Reading
from smearbox.reading.registration.field_state import FieldState
from smearbox.records.faults import StorageError
from smearbox.records.fields import find_field
from smearbox.records.scan_places import find_scan_place, last_mounting_of, scanned_traces_of
from smearbox.records.slides import Slide
from smearbox.records.suspects import find_suspect
from smearbox.station.autoscan.gearing import Gearing
from smearbox.station.autoscan.halts import Halt, Halted
from smearbox.station.autoscan.probing import film_in_view
from smearbox.station.autoscan.rig import Rig
from smearbox.station.autoscan.scan import Ending, Scan
from smearbox.station.autoscan.set_up import set_up
from smearbox.station.autoscan.survey import Sight
from smearbox.station.bench.bench import Bench
from smearbox.station.bench.custody import Hand
from smearbox.station.bench.optics import Optics
from smearbox.station.bench.state import OnStage, SlideMode
from smearbox.station.motors.arrows import Arrows
from smearbox.station.motors.drive import Drive, Errand
from smearbox.station.motors.gearing_file import GearingFile
from smearbox.station.motors.scan_counter import InTurn, ScanCounter, needs_film
from smearbox.station.motors.state import MotorState, Task
from smearbox.station.refusals import Refusal, RefusedError, found
from smearbox.station.transactions import Transactions
from smearbox.vision.detection import Picture

# Whoever stops the motors in a fright presses twice.
_PAUSE_AFTER_STOP_S = 2.0
# What the motors meet when the slide has been changed under them.
_DOUBTS = {Halt.NO_PICTURE, Halt.NOT_FOLLOWING, Halt.UNKNOWN_PLACE, Halt.MISWIRED}
# What they meet when their gears or wires have changed, so that the next scan sets them up again.
_WRONG_GEARING = {Halt.NOT_FOLLOWING, Halt.NOT_MOVING, Halt.MISWIRED, Halt.NO_FOCUS}

log = logging.getLogger(__name__)


# The scans of the slide on the stage, by their mounting. They have seen more film than the records hold.
_Scans = dict[int, Scan]


class Motorised:
    """Motors move only on a person's errand, which ends as soon as the bench has any doubt about its slide."""

    def __init__(
        self,
        drive: Drive,
        gearings: GearingFile,
        transactions: Transactions,
        bench: Bench,
        *,
        optics: Optics,
        clock: Clock,
        thresholds: Thresholds,
        in_turn: InTurn,
        on_field: Callable[[Picture, Reading], None],
    ) -> None:
        self._drive, self._gearings, self._transactions, self._bench = drive, gearings, transactions, bench
        self._optics, self._clock, self._thresholds = optics, clock, thresholds
        self._in_turn, self._on_field = in_turn, on_field
        self._on_stage: OnStage | None = None
        self._scans: _Scans = {}
        self._arrows = Arrows()
        self._halted: Halted | None = None
        self._out_of_film = False
        self._stopped_at_s = -math.inf

    def start(self) -> None:
        self._drive.start()

    def close(self) -> None:
        self._drive.close()

    @property
    def busy(self) -> bool:
        return bool(self._drive.errands)

    @property
    def state(self) -> MotorState:
        errand, is_set_up = next(iter(self._drive.errands), None), self._gearings.gearing is not None
        if errand:
            scanning = errand.slide_id if errand.task is Task.SCAN else None
            return MotorState(errand.task if is_set_up else Task.SET_UP, scanning, is_set_up)
        return MotorState(set_up=is_set_up, trouble=self._drive.fault or self._halted, out_of_film=self._out_of_film)

    def follow(self, now: OnStage | None) -> None:
        """Called after every turn of the worker. Another slide, a doubt or a field taken back ends every errand."""
        before, self._on_stage = self._on_stage, now
        if not (before and now and before.assessed.slide.id == now.assessed.slide.id):
            self._halted, self._out_of_film, self._arrows = None, False, Arrows()
            self.forget()
        elif before.identified > now.identified or before.assessed.fields > now.assessed.fields:
            self.forget()
        elif now.sweeping:
            self._drive.stop()
        if before and now and before.assessed.fields < now.assessed.fields:
            self._halted, self._out_of_film = None, False

    def forget(self) -> None:
        """Stop, and go by the records alone from now on."""
        self._drive.stop()
        self._scans = {}

    def stop(self) -> None:
        """At once, from any thread, however busy the counting is."""
        self._drive.stop()

    def stopped_by_button(self) -> bool:
        """Any press stops motors that are at work, and then means nothing else."""
        now_s = self._clock.elapsed_s()
        if self.busy:
            self.stop()
            self._stopped_at_s = now_s
        return now_s - self._stopped_at_s < _PAUSE_AFTER_STOP_S

    def stop_and_tell(self) -> None:
        self.stop()
        # An errand that was waiting for its turn is meant too.
        with self._transactions.turn():
            self.stop()

    def scan(self, slide_id: int, hand: Hand | None) -> None:
        """Scan the named slide until it needs no more film. Motors that are not set up are set up first."""
        with self._transactions.turn():
            self._bench.check_the_time()
            slide = self._bench.identified(slide_id).assessed.slide
            if any(errand.task is Task.SCAN for errand in self._drive.errands):
                return
            named_anew = self._bench.start_scan(slide.id)
            if hand:
                self._bench.touch(hand)
            if not needs_film(self._bench.holding(slide.id).assessed, self._thresholds):
                self._bench.end_scan(Signal.ENOUGH)
                return
            self._drive.stop()
            errand = self._errand(Task.SCAN, slide.id)
            scans = self._scans
            self._send(errand, lambda rig: self._scan(rig, errand, slide, scans, named_anew=named_anew))

    def go_to(self, suspect_id: int) -> None:
        """Return once a suspect is under the objective, in focus. A scan ends for it, after the field that it is on.

        The slide need not be named: nothing is counted, and nothing moves unless the film in view is recognised.
        """
        with self._transactions.turn():
            with self._transactions.read() as connection:
                sight = found(find_suspect(connection, suspect_id))
                stored = found(find_field(connection, sight.field_id))
                place = find_scan_place(connection, stored.id)
            slide = self._bench.holding(stored.slide_id).assessed.slide
            if place is None:
                raise RefusedError(Refusal.NOT_SCANNED)
            x, y, width, height = sight.box
            off_middle_px = complex(x + (width - stored.width) / 2, y + (height - stored.height) / 2)
            for earlier in self._drive.errands:
                if earlier.task is Task.GO:
                    earlier.stop.set()
            errand = self._errand(Task.GO, slide.id)
            scans = self._scans

            def go(rig: Rig) -> None:
                scan = self._scan_of(slide, place.mounting, self._gearing(rig, slide.film), scans)
                if not scan.knows_film:
                    raise RefusedError(Refusal.NOT_SCANNED)
                scan.go_to(rig, place.middle + off_middle_px * stored.um_per_px, place.rise_um)
                self._arrows = Arrows()

            self._send(errand, go)
        errand.done.result()

    def move(self, slide_id: int, pictures: complex, rise_um: float) -> None:
        """Move the view by these widths and heights of the picture, and the focus. Returns when that is done."""
        with self._transactions.turn():
            errand = self._idle_errand(Task.MOVE, slide_id)
            if not (gearing := self._gearings.gearing):
                raise RefusedError(Refusal.MOTORS_NOT_SET_UP)
            arrows = self._arrows
            self._send(errand, lambda rig: arrows.move(rig, gearing, pictures, rise_um))
        errand.done.result()

    def set_up(self, slide_id: int) -> None:
        """Begin to measure the motors anew, on this slide's film."""
        with self._transactions.turn():
            errand, film = self._idle_errand(Task.SET_UP, slide_id), self._bench.holding(slide_id).assessed.slide.film
            self._gearings.forget()
            self.forget()
            self._send(errand, lambda rig: self._gearings.keep(set_up(rig, film)))

    def _idle_errand(self, task: Task, slide_id: int) -> Errand:
        if self.busy:
            raise RefusedError(Refusal.MOTORS_BUSY)
        return self._errand(task, slide_id)

    def _errand(self, task: Task, slide_id: int) -> Errand:
        if self._bench.holding(slide_id).mode is SlideMode.SWEEPING:
            self._bench.stop_sweep(slide_id)
        if not (calibration := self._optics.calibration):
            raise RefusedError(Refusal.NOT_SET_UP)
        self.follow(self._bench.on_stage)
        return Errand(task, slide_id, calibration.um_per_px)

    def _send(self, errand: Errand, work: Callable[[Rig], None]) -> None:
        self._halted, self._out_of_film = None, False
        self._drive.send(errand, work, lambda failure: self._ended(errand, failure))

    def _gearing(self, rig: Rig, film: Film) -> Gearing:
        if not (gearing := self._gearings.gearing):
            self._gearings.keep(gearing := set_up(rig, film))
        return gearing

    def _scan_of(self, slide: Slide, mounting: int, gearing: Gearing, scans: _Scans) -> Scan:
        if mounting not in scans:
            with self._transactions.read() as connection:
                traces = scanned_traces_of(connection, slide.id, mounting)
                states = ((place, FieldState.from_bytes(trace)) for place, trace in traces)
                counted = [(Sight(at.middle, s.relief, s.outline), at.height_um) for at, s in states if s.relief]
            scans[mounting] = Scan(slide.film, gearing, counted)
        return scans[mounting]

    def _scan(self, rig: Rig, errand: Errand, slide: Slide, scans: _Scans, *, named_anew: bool) -> None:
        """Film that the box does not recognise is this slide's only if the reader has just said so."""
        with rig.working():
            first_seen = film_in_view(rig)
        gearing = self._gearing(rig, slide.film)
        with self._transactions.read() as connection:
            mounting = last_mounting_of(connection, slide.id)
        scan = self._scan_of(slide, mounting, gearing, scans)
        if named_anew and not scan.finds_its_film(rig):
            mounting += 1
            scan = scans[mounting] = Scan(slide.film, gearing)
        counter = ScanCounter(
            errand, mounting, self._bench, in_turn=self._in_turn, on_field=self._counted, wants_more=self._wants_more
        )
        self._out_of_film = scan.run(rig, counter, first_seen) is Ending.NO_MORE_FILM

    def _counted(self, picture: Picture, reading: Reading) -> None:
        if reading.used:
            self._arrows = Arrows()
        self._on_field(picture, reading)

    def _wants_more(self) -> bool:
        on_stage, wanted_elsewhere = self._on_stage, len(self._drive.errands) > 1
        return on_stage is not None and needs_film(on_stage.assessed, self._thresholds) and not wanted_elsewhere

    def _ended(self, errand: Errand, failure: Exception | None) -> None:
        if failure and not isinstance(failure, SmearboxError):
            log.error("The motors' work failed", exc_info=failure)
        with suppress(RefusedError, StorageError), self._transactions.turn():
            if errand.stop.is_set():
                return
            errand.stop.set()
            self._halted = failure if isinstance(failure, Halted) else None
            halt = self._halted and self._halted.halt
            if errand.task in (Task.SCAN, Task.SET_UP):
                self._signal(failure)
            if halt in _WRONG_GEARING:
                self.forget()
                self._gearings.forget()

    def _signal(self, failure: Exception | None) -> None:
        if isinstance(failure, RefusedError | StorageError):
            self._bench.note_refusal(failure.refusal if isinstance(failure, RefusedError) else Refusal.STORAGE)
        elif failure:
            self._bench.end_scan(Signal.FAULT, in_doubt=isinstance(failure, Halted) and failure.halt in _DOUBTS)
        elif not self.busy:
            found = self._bench.holding(None).assessed
            in_vain = self._out_of_film or found.tally.wrong_scale
            self._bench.end_scan(
                Signal.REFUSED if in_vain else Signal.COUNTED if needs_film(found, self._thresholds) else Signal.ENOUGH
            )
