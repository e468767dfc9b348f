"""Wire the station and its pages together, and serve them."""

import ctypes
import os
import platform
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from flask import Flask
from waitress.server import BaseWSGIServer, MultiSocketServer, create_server

from smearbox.appliance.host import Box, Host
from smearbox.appliance.provisioning.clinic_settings import adopt_card_settings
from smearbox.hardware.camera import Camera
from smearbox.records.bundles import InstalledBundles
from smearbox.records.database import Database
from smearbox.records.pictures import Pictures
from smearbox.settings import Settings
from smearbox.station.bench.bench import StationSettings
from smearbox.station.bench.optics import Optics
from smearbox.station.bench.state import BenchState
from smearbox.station.models.detectors import Models
from smearbox.station.motors.drive import NamedMotors
from smearbox.station.motors.gearing_file import GearingFile
from smearbox.station.photos.inbox import Inbox
from smearbox.station.station import Station
from smearbox.station.storage import StorageWatch, disk_space
from smearbox.web.api.bench import MOST_WAITING
from smearbox.web.app import create_app
from smearbox.web.security import policy_of
from smearbox.web.services import Services

_THREADS_FOR_WORK = 6
# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
# A 3-megapixel frame is reused from the heap. A PIN's hash and a 12-megapixel frame go straight back to the system.
_LARGEST_KEPT_BYTES = 12 * 2**20
_SEND_BUFFER_BYTES = 2**16


@dataclass(frozen=True)
class Microscope:
    """`um_per_px` stands in for the guided set-up. `on_bench` lets a simulated slide follow the station."""

    camera: Camera
    um_per_px: float | None = None
    simulated: bool = False
    on_bench: Callable[[BenchState], None] = lambda bench: None
    motors: NamedMotors | None = None


@contextmanager
def daemon(
    data_dir: Path,
    microscope: Microscope,
    host: Host,
    settings: Settings,
    *,
    demo: bool = False,
    space: Callable[[Path], tuple[int, int]] = disk_space,
) -> Iterator[Flask]:
    """A running station, and the app that shows it."""
    _share_one_heap()
    database, pictures = Database(data_dir, unfit=lambda: host.storage_fault(data_dir)), Pictures(data_dir)
    station_settings = StationSettings(
        thresholds=settings.thresholds,
        long_pause_s=settings.long_pause_minutes * 60,
        simulated=microscope.simulated,
        demo=demo,
    )
    # One core is left to the camera and the pages.
    threads = settings.threads or max(1, min(os.cpu_count() or 1, 4) - 1)
    optics, motors = Optics(data_dir, microscope.um_per_px), microscope.motors
    with ExitStack() as parts:
        station = Station(
            database=database,
            pictures=pictures,
            storage=StorageWatch(database, pictures, space=space),
            models=Models(InstalledBundles(data_dir), threads=threads),
            optics=optics,
            inbox=Inbox(data_dir / "incoming", host.clock.elapsed_s, space),
            camera=microscope.camera,
            motors=(motors, GearingFile(data_dir, motors.name, optics)) if motors else None,
            feedback=parts.enter_context(closing(host.feedback())),
            clock=host.clock,
            settings=station_settings,
            progress=host.progress,
            on_bench=microscope.on_bench,
        )
        if isinstance(host, Box):
            adopt_card_settings(host.settings, database, data_dir)
        parts.enter_context(station)
        buttons = [parts.enter_context(closing(button)) for button in host.buttons()]
        for button in buttons:
            button.start(station.on_button)
        app = create_app(
            Services(data_dir, database, pictures, station, host, buttons, demo),
            default_language=settings.language or host.language,
            host_names=settings.hosts,
        )
        yield app


def server_for(app: Flask, listener: socket.socket) -> BaseWSGIServer | MultiSocketServer:
    # A backup counts as sent when its last piece is handed over. Left alone, waitress and Linux would take 20 MB
    # ahead of the phone.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
    return create_server(
        app,
        sockets=[listener],
        outbuf_high_watermark=_SEND_BUFFER_BYTES,
        threads=MOST_WAITING + _THREADS_FOR_WORK,
        # Phones walk out of range without closing anything.
        connection_limit=300,
        channel_timeout=30,
        cleanup_interval=10,
        # The default of 8 kB makes a backup take a thousand turns of the loop for each piece.
        recv_bytes=2**18,
        asyncore_use_poll=True,
        # Waitress refuses a body that reaches this size.
        max_request_body_size=1 + max(policy_of(view).upload_bytes for view in app.view_functions.values()),
        ident="smearbox",
    )


def _share_one_heap() -> None:
    """Keep memory close to what is in use, so that a 1 GB board serves.

    By itself, glibc gives each thread a heap that keeps the largest picture or hash that it ever held.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_KEPT_BYTES)
