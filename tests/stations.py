"""The whole daemon in this process, on fake hardware, with the shipped models."""

import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field

from flask.testing import FlaskClient
from waitress import wasyncore

from smearbox.cli.daemon import Microscope, daemon, server_for
from smearbox.exam.terms import Film
from smearbox.exam.thresholds import Thresholds
from smearbox.hardware.fakes import FakeButton, FakeClock, FakeFeedback
from smearbox.settings import Settings
from smearbox.simulation.camera import SimulatedCamera, Tour
from smearbox.simulation.slide import SimulatedSlide

UM_PER_PX = 0.16
# An examination of a few presses.
SHORT = Thresholds(
    negative_standard_fields=1,
    detection_limit_per_ul=1_000_000,
    short_count_cells=4,
    long_count_cells=6,
    thin_count_cells=100,
    review_size=4,
    sample_size=4,
)


@dataclass
class FakeHost:
    clock: FakeClock = field(default_factory=FakeClock)
    button: FakeButton = field(default_factory=FakeButton)
    buzzer: FakeFeedback = field(default_factory=FakeFeedback)
    unfit: str | None = None
    language = None

    def buttons(self):
        return [self.button]

    def feedback(self):
        return self.buzzer

    def storage_fault(self, data_dir):
        return self.unfit

    def progress(self, loop="station"):
        pass


def touring_camera(film=Film.THICK, seed=1, **slide):
    """Each press moves it on to new film."""
    return SimulatedCamera(SimulatedSlide(film, seed, **slide), tour=Tour.FIELD_BY_FIELD, frame_interval_s=0.01)


def wait_for(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class ClosingClient(FlaskClient):
    """A client that reads each response to its end and closes it, as a server would."""

    def open(self, *arguments, buffered=True, **options):
        return super().open(*arguments, buffered=buffered, **options)


class Box:
    def __init__(self, app, host, camera):
        self.app, self.host, self.camera, self.client = app, host, camera, app.test_client()
        self.button, self.clock, self.signals = host.button, host.clock, host.buzzer.signals
        services = app.extensions["smearbox"]
        self.station, self.database, self.pictures = services.station, services.database, services.pictures
        self.url = None

    def get(self, path):
        response = self.client.get(f"/api{path}")
        assert response.status_code == 200, response.text
        return response.json

    def post(self, path, status=(200, 201), **body):
        response = self.client.post(f"/api{path}", json=body)
        assert response.status_code in (status if isinstance(status, tuple) else (status,)), response.text
        return response.json

    @property
    def slide(self):
        """The one on the stage."""
        return self.get("/bench")["slide"]

    def start(self, code="P-1", film="thick", **patient):
        """Start a slide, and say that it is the one under the objective if the box asks."""
        slide = self.post("/examinations", patient_code=code, film=film, **patient)["slides"][0]
        if not self.slide["identified"]:
            self.post(f"/slides/{slide['id']}/identify")
        return slide

    def press(self, slide, times=1):
        return [self.post(f"/slides/{slide['id']}/press") for _ in range(times)][-1]

    def press_until(self, slide, condition):
        for _ in range(40):
            if condition(state := self.press(slide)["slide"]):
                return state
        raise AssertionError("it never happened")

    def suspects(self, slide, which="best"):
        return [suspect["id"] for suspect in self.get(f"/slides/{slide['id']}/suspects")[which]]

    def decide(self, suspects, verdict, **more):
        return self.post("/decisions", suspects=suspects, verdict=verdict, **more)

    def sign(self, slide, **result):
        return self.post(f"/examinations/{slide['serial']}/results", **result)


@contextmanager
def running(data_dir, camera=None, *, demo=True, serve=False, host=None, um_per_px=UM_PER_PX, settings=None, **options):
    host, camera = host or FakeHost(), camera or touring_camera()
    settings = Settings(threads=1, **(settings or {}))
    microscope = Microscope(camera, um_per_px, motors=options.pop("motors", None))
    with daemon(data_dir, microscope, host, settings, demo=demo, **options) as app:
        app.testing, app.test_client_class = True, ClosingClient
        box = Box(app, host, camera)
        if not serve:
            yield box
            return
        with _served(app) as box.url:
            yield box


@contextmanager
def _served(app):
    server = server_for(app, socket.create_server(("127.0.0.1", 0)))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.effective_port}"
    finally:
        server.task_dispatcher.shutdown(timeout=0.2)
        server.trigger.pull_trigger(lambda: wasyncore.close_all(server._map))
        thread.join(5)
