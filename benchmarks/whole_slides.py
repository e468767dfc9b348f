"""Do the limit and the interval hold on real film? Builds whole thick films, and reads them through the daemon.

A slide is the validation fields of thick/four-species, turned and mirrored, with all but a random few of their
parasites painted out. The labels are the reader. Prints the table of docs/rules.md, and exits with 1 if it falls short.
"""

import io
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, cast

import click
import cv2
import numpy as np
from flask.testing import FlaskClient

from real_fields import DATA
from smearbox.appliance.host import Laptop
from smearbox.cli.daemon import Microscope, daemon
from smearbox.cli.markdown import markdown_table
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film, Label
from smearbox.exam.thresholds import DEFAULTS, Thresholds
from smearbox.hardware.button import Button
from smearbox.hardware.fakes import FakeCamera
from smearbox.hardware.feedback import Feedback, TerminalFeedback
from smearbox.settings import Settings
from smearbox.station.bench.optics import Optics
from smearbox.vision.bundle import load_bundle, shipped_path
from smearbox.vision.calibration import Calibration
from smearbox.vision.detection import Detection, Picture
from smearbox.vision.matching import Mark, match
from smearbox_train.datasets import read_dataset
from smearbox_train.datasets.fields import LabelledField, load_picture
from smearbox_train.poor_film.faults import spoil
from smearbox_train.scoring.poor_optics import through_poor_optics

UM_PER_PX = 0.22
# The square in the middle of each letterboxed picture, which can be turned as well as mirrored.
SIDE_PX, CORNER_PX = 472, 84
FRAME_MM2 = (SIDE_PX * UM_PER_PX) ** 2 / 1e6
# A slide is made of the first seven ways to turn a field. Fields that are added to it lie the eighth way.
LAST_TURN = 7
DENSITIES_PER_UL = (500, 2_000, 8_000)
LEAST_COVERAGE, MOST_MISSED = 0.90, 0.05

Condition = Callable[[Picture, int], Picture]


def _with(**severities: float) -> Condition:
    return lambda picture, _: spoil(picture, UM_PER_PX, severities, seed=2)


CONDITIONS: dict[str, Condition] = {
    "clean": _with(),
    "pale": _with(pale=0.6),
    "soft": _with(defocus=0.5),
    "pale-and-soft": _with(pale=0.5, defocus=0.4),
    "poor-optics": lambda picture, number: through_poor_optics(picture, UM_PER_PX, seed=number),
    "half-poor": lambda picture, number: CONDITIONS["pale-and-soft" if number // 10 % 2 else "clean"](picture, number),
}


class PaintableField:
    """One labelled field, and a copy with no labelled parasite in it."""

    def __init__(self, labelled: LabelledField) -> None:
        self.picture = load_picture(labelled.path)[CORNER_PX:, CORNER_PX:][:SIDE_PX, :SIDE_PX].copy()
        marks = [Mark(m.label, (m.box[0] - CORNER_PX, m.box[1] - CORNER_PX, *m.box[2:])) for m in labelled.marks]
        inside = [mark for mark in marks if min(mark.centre) >= 0 and max(mark.centre) < SIDE_PX]
        self.parasites = [mark for mark in inside if mark.label is Label.PARASITE]
        self.white_cells = len(inside) - len(self.parasites)
        self._ground = self._plain_film(marks)
        self._hidden = [mark for mark in marks if mark.label is Label.PARASITE]

    def frame(self, kept: Collection[Mark], turn: int) -> tuple[Picture, list[Mark]]:
        """The field with only these parasites, turned one of eight ways, and where they then lie."""
        cover = self._discs([mark for mark in self._hidden if mark not in kept]) * (1 - self._discs(kept))
        picture = cv2.blendLinear(self._ground, self.picture, cover, 1 - cover)
        boxes = [mark.box for mark in kept]
        if turn & 1:
            picture, boxes = picture[:, ::-1], [(SIDE_PX - x - w, y, w, h) for x, y, w, h in boxes]
        if turn & 2:
            picture, boxes = picture[::-1], [(x, SIDE_PX - y - h, w, h) for x, y, w, h in boxes]
        if turn & 4:
            picture, boxes = picture.swapaxes(0, 1), [(y, x, h, w) for x, y, w, h in boxes]
        return cast(Picture, np.ascontiguousarray(picture)), [Mark(Label.PARASITE, box) for box in boxes]

    def _plain_film(self, marks: Sequence[Mark]) -> Picture:
        """The colour of the film around each place, with the faint texture of film that lies a little way off."""
        free = 1 - self._discs(marks) + 1e-3
        light, weight = (cv2.blur(plane, (41, 41)) for plane in (self.picture * free[..., None], free))
        colour = light / weight[..., None]
        texture = np.roll(((self.picture - colour) * free[..., None]).clip(-4, 4), (57, 83), (0, 1))
        return cast(Picture, (colour + texture).clip(0, 255).astype(np.uint8))

    @staticmethod
    def _discs(marks: Collection[Mark]) -> Any:
        discs = np.zeros((SIDE_PX, SIDE_PX), np.float32)
        for mark in marks:
            radius_px = max(*mark.box[2:], 3.5 / UM_PER_PX) / 2 + 1 / UM_PER_PX
            cv2.circle(discs, (round(mark.centre[0]), round(mark.centre[1])), round(radius_px), (1,), cv2.FILLED)
        return cv2.blur(discs, (5, 5))


class _QuietLaptop(Laptop):
    def buttons(self) -> list[Button]:
        return []

    def feedback(self) -> Feedback:
        return TerminalFeedback(io.StringIO())


@dataclass
class PaintedSlide:
    """One slide under the objective. `parasites` has those of each stored field, by its id."""

    client: FlaskClient
    camera: FakeCamera
    condition: Condition
    slide_id: int
    parasites: dict[int, list[Mark]] = field(default_factory=dict)

    def press(self, source: PaintableField, kept: Collection[Mark], turn: int) -> None:
        picture, marks = source.frame(kept, turn)
        self.camera.show(self.condition(picture, len(self.parasites)))
        if stored := _call(self.client, f"/slides/{self.slide_id}/press", {})["last"]["field"]:
            self.parasites[stored] = marks

    def review(self) -> Any:
        """Decide the best suspects, then a positive's sample. Returns the slide."""
        for part in ("best", "sample"):
            waiting = {
                s["id"] for s in _call(self.client, f"/slides/{self.slide_id}/suspects")[part] if not s["verdict"]
            }
            true = self._true_suspects()
            for verdict, ids in (("confirmed", waiting & true), ("rejected", waiting - true)):
                if ids:
                    _call(self.client, "/decisions", {"suspects": sorted(ids), "verdict": verdict})
        return _call(self.client, f"/slides/{self.slide_id}")

    def undo_to(self, fields: int) -> None:
        while len(self.parasites) > fields:
            last, _ = self.parasites.popitem()
            suspects = _call(self.client, f"/fields/{last}")["suspects"]
            confirmed = [suspect["id"] for suspect in suspects if suspect["verdict"] == "confirmed"]
            _call(self.client, f"/slides/{self.slide_id}/undo", {"deleting": confirmed})

    def _true_suspects(self) -> set[int]:
        true = set()
        for stored, marks in self.parasites.items():
            suspects = _call(self.client, f"/fields/{stored}")["suspects"] if marks else []
            ids = {Detection(Label.PARASITE, s["score"], tuple(s["box"])): s["id"] for s in suspects}
            true |= {ids[found] for found, mark in match(ids, marks, Film.THICK, UM_PER_PX) if mark}
        return true


@dataclass
class ConditionFigures:
    """What came of one condition. `missed` has, for each slide at the stated limit, whether it ended as a negative."""

    healthy: Any
    missed: list[bool]
    densities: list[tuple[float, Any]]

    @property
    def held(self) -> list[bool]:
        return [found["low_per_ul"] <= true <= found["high_per_ul"] for true, found in self.densities if found]


def examine(sources: Sequence[PaintableField], name: str, frames: int, at_limit: int, rounds: int) -> ConditionFigures:
    condition, rng = CONDITIONS[name], np.random.default_rng(list(CONDITIONS).index(name))
    layout = [(sources[n], turn) for turn in range(LAST_TURN) for n in rng.permutation(len(sources))][:frames]
    everyone = [(source, mark) for source in sources for mark in source.parasites]
    ul_of_a_frame = sum(source.white_cells for source in sources) / len(sources) / DEFAULTS.white_cells_per_ul
    unpainted_per_ul = len(everyone) / len(sources) / ul_of_a_frame

    with _slide(condition, frames) as reading:
        for source, turn in layout:
            reading.press(source, (), turn)
        figures, fields = ConditionFigures(reading.review(), [], []), len(reading.parasites)
        limit = figures.healthy["detection_limit_per_ul"]
        # Each slide at the limit is this healthy one, and the few fields that its parasites lie in.
        for _ in range(at_limit if figures.healthy["finding"] == "none-seen" else 0):
            drawn = defaultdict[PaintableField, set[Mark]](set)
            for number in rng.permutation(len(everyone))[: rng.poisson(limit * fields * ul_of_a_frame)]:
                drawn[everyone[number][0]].add(everyone[number][1])
            for source, kept in drawn.items():
                reading.press(source, kept, LAST_TURN)
            figures.missed.append(reading.review()["finding"] == "none-seen")
            reading.undo_to(fields)

    for per_ul in DENSITIES_PER_UL * rounds:
        with _slide(condition, frames) as reading:
            for source, turn in layout:
                reading.press(source, [m for m in source.parasites if rng.random() < per_ul / unpainted_per_ul], turn)
            figures.densities.append((per_ul, reading.review()["density"]))
    return figures


@contextmanager
def _slide(condition: Condition, frames: int) -> Iterator[PaintedSlide]:
    """A new box with a slide on its stage. It takes any limit for a negative, so that every limit is tested."""
    thresholds = Thresholds(
        negative_standard_fields=max(int(frames * FRAME_MM2 / STANDARD_FIELD_MM2 / 2), 1), detection_limit_per_ul=10**6
    )
    camera = FakeCamera([np.zeros((SIDE_PX, SIDE_PX, 3), np.uint8)], interval_s=0.005)
    with tempfile.TemporaryDirectory() as folder:
        Optics(Path(folder)).adopt(Calibration(um_per_px=UM_PER_PX, frame_size=(SIDE_PX, SIDE_PX)))
        settings = Settings(threads=1, thresholds=thresholds)
        with daemon(Path(folder), Microscope(camera), _QuietLaptop(), settings, demo=True) as app:
            client = app.test_client()
            begun = _call(client, "/examinations", {"patient_code": "painted", "film": "thick"})
            yield PaintedSlide(client, camera, condition, begun["slides"][0]["id"])


def _call(client: FlaskClient, path: str, body: object = None) -> Any:
    response = client.open(f"/api{path}", method="GET" if body is None else "POST", json=body, buffered=True)
    if response.status_code >= 400:
        raise click.ClickException(f"{path}: {response.text}")
    return response.json


def _row(name: str, figures: ConditionFigures) -> list[str]:
    healthy, ratios = figures.healthy, [found["per_ul"] / true for true, found in figures.densities if found]
    limit = healthy["detection_limit_per_ul"]
    return [
        name,
        f"{healthy['standard_fields']:.0f}",
        f"{limit:,.0f}" if limit else "no negative",
        _of(figures.missed),
        _of(figures.held),
        f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})" if ratios else "",
    ]


def _of(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)}" if outcomes else ""


@click.command(help=__doc__)
@click.argument("conditions", nargs=-1, type=click.Choice(CONDITIONS))
@click.option("--standard-fields", type=click.IntRange(5, 105), default=100, show_default=True, help="Of each slide.")
@click.option("--at-limit", type=click.IntRange(0), default=100, show_default=True, help="Slides, for each condition.")
@click.option("--rounds", type=click.IntRange(0), default=5, show_default=True, help="Slides at each density.")
def main(conditions: Sequence[str], standard_fields: int, at_limit: int, rounds: int) -> None:
    sources = [PaintableField(each) for each in read_dataset(DATA / "thick/four-species/val.json").fields]
    frames = round(standard_fields * STANDARD_FIELD_MM2 / FRAME_MM2)
    results = {}
    for name in conditions or CONDITIONS:
        results[name] = examine(sources, name, frames, at_limit, rounds)
        click.echo("; ".join(_row(name, results[name])), err=True)
    missed = [outcome for figures in results.values() for outcome in figures.missed]
    held = [outcome for figures in results.values() for outcome in figures.held]
    headings = ["Film", "Standard fields", "Limit stated, per uL", "Negative at that limit"]
    headings += ["Interval holds the truth", "Density / truth"]
    rows = [
        *(_row(name, figures) for name, figures in results.items()),
        ["All", "", "", _of(missed), _of(held), ""],
    ]
    click.echo(markdown_table(headings, rows))
    click.echo(f"Bundle: thick `{load_bundle(shipped_path(Film.THICK)).sha256[:12]}`.")
    sys.exit(sum(missed) > MOST_MISSED * len(missed) or sum(held) < LEAST_COVERAGE * len(held))


if __name__ == "__main__":
    main()
