"""`smearbox serve`: the daemon."""

import ipaddress
import logging
import shlex
import signal
import socket
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import click
from flask import Flask

from smearbox.appliance.host import open_host
from smearbox.cli.daemon import Microscope, daemon, server_for
from smearbox.cli.numbers import Number
from smearbox.cli.simulated_microscope import motorised_microscope, simulated_microscope
from smearbox.hardware.cameras import open_camera
from smearbox.hardware.motors.boards import Board
from smearbox.records.faults import StorageError
from smearbox.settings import DEFAULT_DATA_DIR, load_settings
from smearbox.station.motors.drive import NamedMotors


@click.command()
@click.option("--camera", help="auto, pi, usb:N, none, sim, or a folder or video.  [default: auto; sim in a demo]")
@click.option("--motors", help="grbl:PORT, sangaboard:PORT or sim. The button then starts and stops a scan.")
@click.option("--um-per-px", type=Number(0.01, 1), help="The camera's scale, in place of the guided set-up.")
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=DEFAULT_DATA_DIR,
    help="Where the register, the pictures and settings.toml are.",
)
@click.option("--host", "address", default="127.0.0.1", help="The address to listen on. 0.0.0.0 lets phones in.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any free one.")
@click.option("--demo", is_flag=True, help="No sign-in, on loopback only, with a register of its own in DATA_DIR/demo.")
@click.option("--appliance", is_flag=True, help="Use the box's button, buzzer, clock and watchdog.")
def serve(
    camera: str | None,
    motors: str | None,
    um_per_px: float | None,
    data_dir: Path,
    address: str,
    port: int,
    demo: bool,
    appliance: bool,
) -> None:
    """Count fields from a camera or from a phone's photos, and serve the phone page."""
    if demo and not _is_loopback(address):
        raise click.UsageError("A demo has no sign-in, so it listens on loopback only. Leave out --host.")
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(name)s: %(message)s")
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    data_dir = data_dir.expanduser() / "demo" if demo else data_dir.expanduser()
    settings, host = load_settings(data_dir), open_host(appliance=appliance)
    if not host.storage_fault(data_dir):
        click.get_current_context().with_resource(_claimed(data_dir))
    microscope = _microscope(camera or ("sim" if demo or motors == "sim" else "auto"), motors, um_per_px)
    with _listen(address, port) as listener, daemon(data_dir, microscope, host, settings, demo=demo) as app:
        server = server_for(app, listener)
        for ending in signal.SIGTERM, signal.SIGINT:
            signal.signal(ending, lambda *_: _end(app))
        shown = f"[{address}]" if ":" in address else address
        click.echo(f"smearbox is at http://{shown}:{listener.getsockname()[1]}/")
        if not demo:
            _explain_first_use(app, data_dir)
        host.ready()
        server.run()


def _microscope(camera: str, motors: str | None, um_per_px: float | None) -> Microscope:
    board = None if motors in (None, "sim") else Board.named(str(motors))
    if camera != "sim":
        if motors == "sim":
            raise click.UsageError("Simulated motors move only the simulated slide. Use --camera sim.")
        named = NamedMotors(str(board), board.open, time) if board else None
        return Microscope(open_camera(camera), um_per_px, motors=named)
    if motors and um_per_px:
        raise click.UsageError("The simulated microscope with motors has a scale of its own. Leave out --um-per-px.")
    return motorised_microscope(board) if motors else simulated_microscope(um_per_px)


def _end(app: Flask) -> None:
    """Waitress leaves its loop on SystemExit, but first waits for its requests. Waiting presses are then counted."""
    if motors := app.extensions["smearbox"].station.motors:
        motors.stop()
    sys.exit()


def _listen(address: str, port: int) -> socket.socket:
    try:
        return socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        raise click.ClickException(f"Cannot listen: {error.strerror}. Choose another --port or --host.") from error


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


@contextmanager
def _claimed(data_dir: Path) -> Iterator[None]:
    """Keeps a second daemon out. A folder that is unusable shows on the page."""
    with ExitStack() as held:
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            # SQLite locks a file in each system's own way, and the lock ends with the process.
            lock = held.enter_context(closing(sqlite3.connect(data_dir / "daemon.lock", timeout=0)))
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise click.ClickException(f"Another smearbox is already using {data_dir}.") from error
        yield


def _explain_first_use(app: Flask, data_dir: Path) -> None:
    with suppress(StorageError):
        if not app.extensions["smearbox"].station.staff.has_administrator():
            click.echo("Nobody can sign in yet. Make the first administrator on that page, or in another terminal:")
            click.echo(f"  smearbox administrator NAME --data-dir {shlex.quote(str(data_dir))}")
