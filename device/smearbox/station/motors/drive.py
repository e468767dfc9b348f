"""The motors' own thread. It alone talks to the board, and does one errand at a time."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event, Lock

from smearbox.hardware.motors.interface import MotorError, Motors
from smearbox.hardware.motors.timer import Timer
from smearbox.station.autoscan.halts import Halt, Halted
from smearbox.station.autoscan.rig import Rig
from smearbox.station.motors.state import Task
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.vision.detection import Picture

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NamedMotors:
    """The motors that somebody named, which may not be plugged in."""

    name: str
    open: Callable[[], Motors]
    timer: Timer


@dataclass(eq=False)
class Errand:
    """What a person has asked of the motors, for one slide. Once `stop` is set it moves and counts nothing more."""

    task: Task
    slide_id: int
    um_per_px: float
    stop: Event = field(default_factory=Event)
    done: Future[None] = field(default_factory=Future)


class Drive:
    """`fault` is why the board cannot be used. `on_news` is called when that changes, and when an errand ends."""

    def __init__(self, motors: NamedMotors, still: Callable[[], Picture], on_news: Callable[[], None]) -> None:
        self.fault: MotorError | None = None
        self._named, self._still, self._on_news = motors, still, on_news
        self._board: Motors | None = None
        self._forwards: list[bool | None] = [None, None, None]
        self._errands: tuple[Errand, ...] = ()
        self._intake, self._closed = Lock(), False
        self._thread = ThreadPoolExecutor(1, "motors")

    @property
    def errands(self) -> list[Errand]:
        """Those that are running or waiting, and have not been stopped."""
        return [errand for errand in self._errands if not errand.stop.is_set()]

    def start(self) -> None:
        """Open the board, which moves nothing. A power cut may have left its motors holding."""
        self._thread.submit(self._greet)

    def send(self, errand: Errand, work: Callable[[Rig], None], ended: Callable[[Exception | None], None]) -> None:
        """`ended` is called on the motors' thread, when they are at rest and released."""
        with self._intake:
            if self._closed:
                raise RefusedError(Refusal.STOPPING)
            self._errands = (*self.errands, errand)
            self._thread.submit(self._run, errand, work, ended)

    def stop(self) -> None:
        """It waits for nothing, so any thread may call it."""
        for errand in self._errands:
            errand.stop.set()

    def close(self) -> None:
        with self._intake:
            self._closed = True
        self.stop()
        self._thread.submit(self._let_go)
        self._thread.shutdown()

    def _greet(self) -> None:
        with suppress(MotorError):
            self._opened()
        self._on_news()

    def _run(self, errand: Errand, work: Callable[[Rig], None], ended: Callable[[Exception | None], None]) -> None:
        failure = None
        try:
            if errand.stop.is_set():
                raise Halted(Halt.STOPPED)
            rig = Rig(self._opened(), self._still, errand.um_per_px, self._named.timer)
            rig.stop, rig.forwards = errand.stop, self._forwards
            work(rig)
        except Exception as error:
            failure = error
            if isinstance(error, MotorError):
                self.fault = error
                self._let_go()
        try:
            ended(failure)
        except Exception:
            log.exception("The end of the motors' work could not be told")
        errand.stop.set()
        self._on_news()
        if failure:
            errand.done.set_exception(failure)
        else:
            errand.done.set_result(None)

    def _opened(self) -> Motors:
        """The board, opened again if its cable was pulled while it was idle."""
        try:
            if self._board:
                self._board.stop()
                return self._board
        except MotorError:
            self._let_go()
        try:
            self._board, self.fault = self._named.open(), None
        except MotorError as error:
            self.fault = error
            raise
        return self._board

    def _let_go(self) -> None:
        if self._board:
            self._board.close()
        self._board, self._forwards = None, [None, None, None]
