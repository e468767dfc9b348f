"""The real daemon in a process of its own, on loopback, with a simulated sensor and clock that can be made to fail.

A fault is switched by a file in the rig's folder, so that it reaches a daemon that is already running.
"""

import io
import itertools
import logging
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from pydantic import TypeAdapter

from smearbox.appliance.clock import BoxClock
from smearbox.appliance.host import Box
from smearbox.appliance.layout import BoxLayout
from smearbox.cli.daemon import Microscope, daemon, server_for
from smearbox.cli.simulated_microscope import motorised_microscope
from smearbox.exam.terms import Film
from smearbox.hardware.button import Button
from smearbox.hardware.exposure import Exposure
from smearbox.hardware.feedback import Feedback, TerminalFeedback
from smearbox.hardware.live import LiveCamera
from smearbox.hardware.motors.boards import Board
from smearbox.settings import Settings
from smearbox.simulation.camera import SimulatedCamera, Tour
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.detection import Picture

_DRAWN_UM_PER_PX = 0.16
_FRAME_INTERVAL_S = 1 / 30
_NOISE_FRAMES = 3


@dataclass(frozen=True)
class Rig:
    """`size` and `um_per_px` are the sensor's. With `motors`, the simulated microscope follows that board instead."""

    folder: Path
    size: tuple[int, int] = (320, 240)
    um_per_px: float = _DRAWN_UM_PER_PX
    demo: bool = True
    first_field: int = 0
    motors: str | None = None

    @property
    def data_dir(self) -> Path:
        return self.folder / "data"

    @property
    def camera_switch(self) -> Path:
        """Holds `repeat` or `hang`."""
        return self.folder / "camera"

    @property
    def clock_switch(self) -> Path:
        """Holds the seconds by which the clock has jumped."""
        return self.folder / "clock"

    @property
    def film(self) -> Path:
        return self.folder / "film.npy"

    def draw_film(self, fields: int, film: Film = Film.THICK, parasites_per_ul: float | None = None) -> None:
        """Draw film before the daemon starts, as that costs more than reading it. A mirror image is new film too."""
        width, height = (round(side * self.um_per_px / _DRAWN_UM_PER_PX) for side in self.size)
        slide = SimulatedSlide(film, parasites_per_ul=parasites_per_ul)
        camera = SimulatedCamera(slide, width_px=width, height_px=height, tour=Tour.FIELD_BY_FIELD)
        drawn = [camera.still() for _ in range(-(-fields // 2))]
        self.data_dir.mkdir(parents=True, exist_ok=True)
        # Only one mirror: the other would be this one turned, which the box knows for the same film.
        np.save(self.film, [*drawn, *(cv2.flip(picture, 0) for picture in drawn)])


@dataclass(frozen=True)
class Running:
    pid: int
    port: int

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)

    def status(self, name: str) -> int:
        """A number from the kernel's account of the process, such as VmRSS in kB."""
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return int(next(line for line in lines if line.startswith(f"{name}:")).split()[1])

    def open_files(self) -> int:
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir()))


@contextmanager
def running(rig: Rig, *, forked: bool = False) -> Iterator[Running]:
    """A daemon that ends by `kill -9`. A `forked` one starts much sooner, but shares memory with its parent."""
    with ExitStack() as ending:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            if forked:
                context = multiprocessing.get_context("forkserver")
                context.set_forkserver_preload(["smearbox.cli.serve"])
                child = context.Process(target=serve, args=(rig, listener))
                child.start()
                ending.callback(child.join)
                ending.callback(child.kill)
                pid = cast(int, child.pid)
            else:
                command = [sys.executable, __file__, TypeAdapter(Rig).dump_json(rig).decode(), str(listener.fileno())]
                # The allocator is measured as a user has it, however this shell has tuned it.
                usual = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
                process = ending.enter_context(subprocess.Popen(command, pass_fds=[listener.fileno()], env=usual))
                ending.callback(process.kill)
                pid = process.pid
            port = listener.getsockname()[1]
        yield Running(pid, port)


class _Sensor:
    """Moves on to new film after each still. Like a real one, it gives a new array with new noise every time."""

    name = "simulated sensor"

    def __init__(self, rig: Rig) -> None:
        self._rig, self._field = rig, rig.first_field
        self._fields = np.load(rig.film, mmap_mode="r")
        noise = np.random.default_rng(0).integers(0, 3, (_NOISE_FRAMES, *self._fields.shape[1:]), np.uint8)
        self._noise = itertools.cycle(noise)

    def capture(self, *, fresh: bool) -> Picture:
        while (fault := _read(self._rig.camera_switch)) == "hang":
            time.sleep(_FRAME_INTERVAL_S)
        if fault or not fresh:
            time.sleep(_FRAME_INTERVAL_S)
        picture = self._fields[self._field % len(self._fields)]
        if fault != "repeat":
            picture = cv2.add(picture, next(self._noise))
            self._field += fresh
        return cast(Picture, cv2.resize(picture, self._rig.size))

    def expose(self, exposure: Exposure) -> None:
        """This camera's pictures are well exposed as they are."""

    def close(self) -> None:
        """There is no device to release."""


class _Host(Box):
    """The appliance without its button, buzzer, data partition and root helper, so no real clock is ever set."""

    def __init__(self, rig: Rig) -> None:
        layout = BoxLayout(rig.folder)
        for folder in (layout.records, layout.clock_mark.parent):
            folder.mkdir(parents=True, exist_ok=True)

        def set_clock(_action: object, _argument: object) -> None:
            rig.clock_switch.unlink(missing_ok=True)

        def wall_s() -> float:
            return time.time() + float(_read(rig.clock_switch) or 0)

        super().__init__(layout, set_clock)
        self.clock = BoxClock(layout, set_clock, zone=None, wall_s=wall_s)
        self.clock.set(datetime.now().astimezone())

    def buttons(self) -> list[Button]:
        return []

    def feedback(self) -> Feedback:
        return TerminalFeedback(io.StringIO())

    def storage_fault(self, data_dir: Path) -> str | None:
        return None


def _read(switch: Path) -> str:
    try:
        return switch.read_text()
    except FileNotFoundError:
        return ""


def _microscope(rig: Rig) -> Microscope:
    if rig.motors:
        return motorised_microscope(Board.named(rig.motors))
    sensor = _Sensor(rig)
    return Microscope(LiveCamera(lambda: sensor, name=sensor.name, retry_s=0.2, frozen_s=0.5), rig.um_per_px)


def serve(rig: Rig, listener: socket.socket) -> None:
    # The faults are made on purpose. A traceback from a view is still shown.
    for name in ("smearbox.station.storage", "smearbox.hardware", "smearbox.web.security", "waitress"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    # So is all else from Python. LiteRT's own greeting, at each of hundreds of starts, is not.
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with daemon(rig.data_dir, _microscope(rig), _Host(rig), Settings(), demo=rig.demo) as app:
        server_for(app, listener).run()


if __name__ == "__main__":
    serve(TypeAdapter(Rig).validate_json(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])))
