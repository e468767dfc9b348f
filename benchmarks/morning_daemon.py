"""A painted slide through the daemon's API, press by press, with the labels as the reader."""

import io
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import click
import numpy as np
from flask.testing import FlaskClient

from advised_reader import Review
from painted_slides import FRAME_SIZE, UM_PER_PX, PaintedSlide
from smearbox.appliance.host import Laptop
from smearbox.cli.daemon import Microscope, daemon
from smearbox.exam.terms import Film, Label
from smearbox.hardware.button import Button
from smearbox.hardware.fakes import FakeCamera
from smearbox.hardware.feedback import Feedback, TerminalFeedback
from smearbox.settings import Settings
from smearbox.station.bench.optics import Optics
from smearbox.vision.calibration import Calibration
from smearbox.vision.detection import Detection
from smearbox.vision.matching import Mark, match


class _QuietLaptop(Laptop):
    def buttons(self) -> list[Button]:
        return []

    def feedback(self) -> Feedback:
        return TerminalFeedback(io.StringIO())


def read_through_daemon(painted: PaintedSlide) -> tuple[Any, list[Review]]:
    """Do what a new box advises, to the end. Returns the API's slide, and the reviews that it took."""
    camera = FakeCamera([np.zeros((*FRAME_SIZE[::-1], 3), np.uint8)], interval_s=0.005)
    with tempfile.TemporaryDirectory() as folder:
        Optics(Path(folder)).adopt(Calibration(um_per_px=UM_PER_PX, frame_size=FRAME_SIZE))
        with daemon(Path(folder), Microscope(camera), _QuietLaptop(), Settings(threads=1), demo=True) as app:
            client, frames = app.test_client(), painted.frames()
            slide = _call(client, "/examinations", {"patient_code": "painted", "film": "thick"})["slides"][0]
            path, parasites, reviews = f"/slides/{slide['id']}", set[int](), []
            _call(client, f"{path}/identify", {})
            while True:
                if not slide["enough"]:
                    picture, marks = next(frames)
                    camera.show(picture)
                    bench = _call(client, f"{path}/press", {})
                    slide = bench["slide"]
                    if marks and bench["last"]["field"]:
                        parasites |= _parasites_in(_call(client, f"/fields/{bench['last']['field']}"), marks)
                elif "review" in slide["advice"]["step"]:
                    shown = {each["id"] for each in _call(client, f"{path}/suspects")["best"] if not each["verdict"]}
                    reviews.append(Review(slide["standard_fields"], len(shown), slide["advice"]["early"]))
                    for verdict, ids in (("confirmed", shown & parasites), ("rejected", shown - parasites)):
                        if ids:
                            _call(client, "/decisions", {"suspects": sorted(ids), "verdict": verdict})
                    slide = _call(client, path)
                else:
                    return slide, reviews


def _parasites_in(field: Any, marks: Collection[Mark]) -> set[int]:
    ids = {Detection(Label.PARASITE, each["score"], tuple(each["box"])): each["id"] for each in field["suspects"]}
    return {ids[found] for found, mark in match(ids, list(marks), Film.THICK, UM_PER_PX) if mark}


def _call(client: FlaskClient, path: str, body: object = None) -> Any:
    response = client.open(f"/api{path}", method="GET" if body is None else "POST", json=body, buffered=True)
    if response.status_code >= 400:
        raise click.ClickException(f"{path}: {response.text}")
    return response.json
