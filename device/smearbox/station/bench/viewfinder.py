"""The camera's own thread. Live frames are dropped when nobody is ready for them; stills never are."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from smearbox.hardware.camera import Camera, CameraError, CameraFault
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.vision.detection import Picture

# Quick presses have their stills taken ahead of the counting up to this size, which one 12-megapixel still reaches.
_WAITING_BYTES = 32 * 2**20
_STILL_TIMEOUT_S = 15.0
_SILENCE_S = 10.0
_UNWATCHED_INTERVAL_S = 1.0

log = logging.getLogger(__name__)


class Viewfinder:
    """Takes a live frame when one is asked for, and one a second besides, to know that the camera works."""

    def __init__(self, camera: Camera, *, on_news: Callable[[], None], on_turn: Callable[[], None]) -> None:
        self._camera = camera
        self._on_news = on_news
        self._on_turn = on_turn
        self._changed = threading.Condition()
        self._orders: deque[Future[Picture]] = deque()
        self._waiting_bytes: dict[Future[Picture], int] = {}
        self._frame: Picture | None = None
        self._frame_wanted = self._frame_outdated = False
        self._fault: CameraFault | None = CameraFault.MISSING
        self._heard_at = time.monotonic()
        self._answered = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)

    @property
    def fault(self) -> CameraFault | None:
        return CameraFault.FROZEN if self._is_silent() else self._fault

    @property
    def has_stills(self) -> bool:
        """Whether a press is waiting to be counted."""
        return bool(self._orders or self._waiting_bytes)

    def start(self, patience_s: float = 2.0) -> None:
        self._thread.start()
        self._answered.wait(patience_s)

    def close(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join(2.0)

    def order_still(self) -> Future[Picture]:
        """Have a picture taken now, however busy the counting is. Every order must be collected."""
        order: Future[Picture] = Future()
        with self._changed:
            self._orders.append(order)
            self._changed.notify()
        return order

    def collect(self, order: Future[Picture]) -> Picture:
        try:
            return order.result(0 if self._is_silent() else _STILL_TIMEOUT_S)
        except (CameraError, TimeoutError) as error:
            raise RefusedError(Refusal.CAMERA) from error
        finally:
            with self._changed:
                order.cancel()
                self._waiting_bytes.pop(order, None)
                self._changed.notify()

    def take_still(self) -> Picture:
        return self.collect(self.order_still())

    def next_frame(self, *, and_another: bool) -> Picture | None:
        """The frame that is ready. If there is none, or `and_another`, the camera sets about the next."""
        with self._changed:
            frame, self._frame = self._frame, None
            if frame is None or and_another:
                self._frame_wanted = True
                self._changed.notify()
        return frame

    def forget_frames(self) -> None:
        """Drop the frame that is ready, and the one that the camera is taking."""
        with self._changed:
            self._frame, self._frame_outdated = None, True

    def _is_silent(self) -> bool:
        return time.monotonic() - self._heard_at > _SILENCE_S

    def _may_take_still(self) -> bool:
        return bool(self._orders) and sum(self._waiting_bytes.values()) < _WAITING_BYTES

    def _run(self) -> None:
        while not self._stopping:
            self._on_turn()
            with self._changed:
                self._changed.wait_for(
                    lambda: self._stopping or self._may_take_still() or (self._frame_wanted and not self._orders),
                    _UNWATCHED_INTERVAL_S if self._answered.is_set() else 0,
                )
                order = self._orders.popleft() if self._may_take_still() else None
                self._frame, self._frame_outdated = None, False
            if not self._stopping and not (order and order.cancelled()):
                self._take(order)
                self._heard_at = time.monotonic()
                self._answered.set()
                self._on_news()
        self._camera.close()

    def _take(self, order: Future[Picture] | None) -> None:
        try:
            picture = self._camera.still() if order else self._camera.frame()
        except Exception as error:
            if not isinstance(error, CameraError):
                log.exception("The camera failed")
                error = CameraError(CameraFault.UNREADABLE, str(error))
                time.sleep(_UNWATCHED_INTERVAL_S)
            with self._changed:
                self._fault = error.fault
                if order and not order.cancelled():
                    order.set_exception(error)
            return
        with self._changed:
            self._fault = None
            if order and not order.cancelled():
                self._waiting_bytes[order] = picture.nbytes
                order.set_result(picture)
            elif self._frame_wanted and not self._frame_outdated:
                self._frame, self._frame_wanted = picture, False
