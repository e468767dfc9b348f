"""The microscope and the phones of the state machine in station/test_bad_day.py."""

import html
import re
import tempfile
import threading
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from werkzeug.datastructures import MultiDict

from hands_free import Microscope
from smearbox.exam.terms import Film
from smearbox.simulation.motorised.film import MountedFilm
from staff import PIN
from stations import UM_PER_PX, running, touring_camera, wait_for

HEIGHT_PX, WIDEST_PX = 240, 400
STRANGER, GLASS, OTHER_BOXS_PATIENTS = 0, None, range(70, 76)

# What a run has come across, so that an idle one cannot pass.
happened = Counter()


def width_of(patient):
    """Each patient's film has a width of its own, so a stored field tells whose film it shows."""
    return WIDEST_PX - 2 * patient


def patient_of(code):
    """The number on a slide's label. A corrected code keeps it."""
    return int(re.match(r"P-(\d+)", code)[1])


@cache
def film():
    camera = touring_camera(parasites_per_ul=40_000)
    camera.width_px, camera.height_px = WIDEST_PX, HEIGHT_PX
    drawn = [camera.still() for _ in range(8)]
    return [*drawn, *(cv2.flip(picture, axis) for axis in (0, 1, -1) for picture in drawn)]


def view_of(patient, place):
    return film()[place % len(film())][:, : width_of(patient)].copy()


def photo_of(patient, place):
    return cv2.imencode(".png", view_of(patient, place))[1].tobytes()


def backup_of(box):
    return b"".join(box.station.backups.back_up(full=True, by="Ama").content)


@cache
def another_boxs_backup():
    """Its patients have the same serial numbers and slide ids as the day's first ones."""
    with tempfile.TemporaryDirectory() as folder, running(Path(folder), SlideChanger(), demo=True) as other:
        for patient in OTHER_BOXS_PATIENTS:
            other.start(f"P-{patient}")
        return backup_of(other)


class SlideChanger:
    """A camera that shows the film of the patient whose slide is `under` the objective, or clear glass."""

    name = "slide changer"

    def __init__(self):
        self.under, self.place, self.frames = STRANGER, 0, 0
        self.hurry = threading.Event()

    def frame(self):
        # The daemon reads frames as fast as they come, so they come only when the machine is waiting for them.
        self.hurry.wait(0.03)
        self.frames += 1
        return self._view()

    def still(self):
        self.place += 1
        return self._view()

    def close(self):
        pass

    def _view(self):
        if (under := self.under) is GLASS:
            return np.full((HEIGHT_PX, WIDEST_PX, 3), 225, np.uint8)
        return view_of(under, self.place)


class MotorisedSlideChanger(SlideChanger):
    """Each patient has a film that the motors move. A slide is put on at the same place every time."""

    def __init__(self):
        super().__init__()
        self.scope, self._mounted = Microscope(), None

    def still(self):
        self.scope.wait_if_held()
        return self._view()

    def _view(self):
        if (under := self.under) is GLASS:
            return super()._view()
        microscope = self.scope.microscope
        if under != self._mounted:
            self._mounted = under
            microscope.mount(MountedFilm(Film.THICK, under, parasites_per_ul=10_000))
        return microscope.frame()[:, : width_of(under)].copy()


@dataclass
class SigningForm:
    """A signing page that stands open, with the result and the reader that it shows beside its button."""

    serial: int
    patient: int
    values: MultiDict
    draft: str
    reader: str
    before_a_restore: bool = False


class Phone:
    """A person's browser, which keeps its cookies through a restart, and what its pages showed when they were loaded.

    `patient` is whom that person believes they are counting. `photos_page` has a slide's id and its patient.
    """

    def __init__(self, reader):
        self.reader, self.client, self.token = reader, None, ""
        self.slide = self.form = self.patient = self.photos_page = self.start_form = None
        self.suspects, self.bulks = [], []

    def connect(self, box):
        cookie = self.client and self.client.get_cookie("smearbox")
        self.client = box.app.test_client()
        if cookie:
            self.client.set_cookie(cookie.key, cookie.value)

    def open(self, path):
        """A page, after signing in if the box asks for it."""
        return self._land(self.client.get(path, headers={"Accept": "text/html"}, follow_redirects=True))

    def submit(self, path, values):
        values = MultiDict(values)
        values["csrf_token"] = self.token
        return self._land(self.client.post(path, data=values, follow_redirects=True))

    def post(self, path, **body):
        """What a page's script sends. When the session has lapsed, the page loads again and the tap is not repeated."""
        answer = self.client.post(f"/api{path}", json=body, headers={"X-CSRFToken": self.token})
        assert answer.status_code in (200, 201, 401, 404, 409), answer.text
        happened[answer.json.get("code", "answered")] += 1
        if answer.status_code == 401:
            self.look()
        return answer

    def look(self):
        if (bench := self.client.get("/api/bench")).status_code == 401:
            self.open("/")
            bench = self.client.get("/api/bench")
        self.slide = bench.json["slide"]
        if self.slide:
            lists = self.client.get(f"/api/slides/{self.slide['id']}/suspects").json
            self.suspects = list({each["id"]: each for members in lists.values() for each in members}.values())

    def send_photo(self, slide_id, content):
        path, headers = f"/api/slides/{slide_id}/photos", {"X-CSRFToken": self.token}
        if self.client.put(f"{path}/IMG.png", data=content, headers=headers).status_code == 200:
            happened["photos"] += 1
            self.client.post(f"{path}/read", json={"um_per_px": UM_PER_PX}, headers=headers)
            wait_for(lambda: not self.client.get(path).json["reading"])

    def _land(self, page):
        assert page.status_code < 500
        if found := re.search(r'csrf-token" content="(.+?)"', page.text):
            self.token = found[1]
        if page.request.path == "/sign-in" and page.request.method == "GET":
            happened["sign-ins"] += 1
            return self.submit(page.request.full_path, {"name": self.reader, "pin": PIN})
        for path in re.findall(r'data-post-now="/api(.+?)"', page.text):
            self.post(path)
        return page


def values_of(page):
    """What the signing form would send as it stands."""
    values = MultiDict()
    for tag in re.findall(r"<input[^>]*>", page[page.index('id="result-form"') :]):
        attributes = {name: html.unescape(value) for name, value in re.findall(r'(\w+)="([^"]*)"', tag)}
        if attributes.get("type") not in ("radio", "checkbox") or "checked" in tag:
            values.add(attributes["name"], attributes.get("value", ""))
    return values


def first_paragraph(markup):
    return html.unescape(re.search(r"<p[^>]*>(.*?)</p>", markup, re.DOTALL)[1])
