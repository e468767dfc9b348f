"""What the box learns from a hundred decisions on the slides of a laboratory that its model has never seen.

The laboratory's training fields are read and signed through the API, from a camera or as photos, with their
labels as the reader. The bundle that the box then gives out is scored on its validation fields.
"""

import random
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import click
import numpy as np
from flask.testing import FlaskClient

from real_fields import DATA
from smearbox.appliance.host import open_host
from smearbox.cli.daemon import Microscope, daemon
from smearbox.cli.markdown import markdown_table
from smearbox.exam.terms import Film, Label
from smearbox.hardware.fakes import FakeCamera
from smearbox.settings import Settings
from smearbox.vision.bundle import Bundle, load_bundle, shipped_path, unpack
from smearbox.vision.detection import Detection
from smearbox.vision.detector import Detector
from smearbox.vision.matching import match
from smearbox_train.datasets import read_dataset
from smearbox_train.datasets.fields import LabelledField, load_picture
from smearbox_train.scoring.figures import Ranking
from smearbox_train.scoring.outcomes import Examiner

SLIDES, DECISIONS_A_SLIDE = 5, 20
SOURCES = ("camera", "photos")

# From what the labels say of a slide's suspects to what the reader says.
Habit = Callable[[list[bool], random.Random], list[bool]]
# Each stored field's id, with the labelled field that gave it.
Counted = Iterator[tuple[int, LabelledField]]


def _a_fifth_wrong(truths: list[bool], rng: random.Random) -> list[bool]:
    wrong = rng.sample(range(len(truths)), round(len(truths) / 5))
    return [truth != (index in wrong) for index, truth in enumerate(truths)]


HABITS: dict[str, Habit] = {
    "The labels": lambda truths, _: truths,
    "A fifth wrong": _a_fifth_wrong,
    'All "No"': lambda truths, _: [False] * len(truths),
}


@click.command()
@click.argument("left_out", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--laboratory", default="thin/falciparum-masks", help="The set that LEFT_OUT was trained without.")
@click.option("--orders", default=3, help="How many orders of the laboratory's patients to try.")
@click.option("--source", "sources", type=click.Choice(SOURCES), multiple=True, default=SOURCES)
@click.option("--reader", "readers", type=click.Choice(list(HABITS)), multiple=True, default=list(HABITS))
def main(left_out: Path, laboratory: str, orders: int, sources: Sequence[str], readers: Sequence[str]) -> None:
    """Have the bundle LEFT_OUT learn the laboratory, and compare it with the shipped one, which was trained on it."""
    bundle = load_bundle(left_out)
    fields = read_dataset(DATA / laboratory / "train.json").fields
    examiner = Examiner(read_dataset(DATA / laboratory / "val.json"), bundle.card)
    known: dict[str, tuple[float, float]] = {}

    def scored(model: Bundle) -> tuple[float, float]:
        """The AP, and the recall at the bundle's threshold."""
        if model.sha256 not in known:
            ranking = Ranking.of(outcomes := examiner.examine(Detector(model)), Label.PARASITE)
            found = ranking.counts_from(model.card.performance.threshold)[0]
            marks = sum(len(outcome.marks(Label.PARASITE)) for outcome in outcomes)
            known[model.sha256] = ranking.average_precision, found / marks
        return known[model.sha256]

    (before, recall), (trained, _) = scored(bundle), scored(load_bundle(shipped_path(bundle.card.film)))
    click.echo(f"Left out: AP {before:.3f}, recall {recall:.2f}. Trained on the laboratory: AP {trained:.3f}.\n")
    rows = []
    for source, name in product(sources, readers):
        runs = [
            _teach(left_out, source, _slides(fields, seed), HABITS[name], random.Random(seed)) for seed in range(orders)
        ]
        after, recalls = np.transpose([scored(learnt) for learnt, _, _ in runs])
        rows.append(
            [
                source,
                name,
                ", ".join(str(decisions) for _, decisions, _ in runs),
                ", ".join(f"{each:.3f}" for each in after),
                f"{(after.mean() - before) / (trained - before):.0%}",
                f"{recalls.mean():.2f}",
                f"{max(seconds for _, _, seconds in runs):.1f}",
            ]
        )
    click.echo(
        markdown_table(["Source", "Reader", "Decisions", "AP", "Won back", "Recall", "Longest round, CPU s"], rows)
    )


def _slides(fields: Sequence[LabelledField], seed: int) -> list[list[LabelledField]]:
    """Five slides, none of which shares a patient with another."""
    groups = sorted({field.group for field in fields})
    random.Random(seed).shuffle(groups)
    return [[field for field in fields if field.group in groups[start::SLIDES]] for start in range(SLIDES)]


def _teach(
    bundle: Path, source: str, slides: list[list[LabelledField]], habit: Habit, rng: random.Random
) -> tuple[Bundle, int, float]:
    """The bundle after these slides, how many decisions they had, and the longest time that learning took."""
    film, first = load_bundle(bundle).card.film, slides[0][0]
    camera, decisions, longest_s = FakeCamera([load_picture(first.path)], interval_s=0.2), 0, 0.0
    with tempfile.TemporaryDirectory() as folder:
        (models := Path(folder) / "models").mkdir()
        shutil.copy(bundle, models / f"{film}-0001.zip")
        microscope, host = Microscope(camera, first.scale), open_host(appliance=False)
        with daemon(Path(folder), microscope, host, Settings(threads=1), demo=True) as app:
            client = app.test_client()
            for number, fields in enumerate(slides):
                (slide,) = _post(client, "examinations", patient_code=f"P-{number}", film=film)["slides"]
                slide_id = slide["id"]
                read = (
                    _press(client, slide_id, fields, camera) if source == "camera" else _send(client, slide_id, fields)
                )
                truths = _truths(client, film, read)
                best = _get(client, f"slides/{slide['id']}/suspects")["best"][:DECISIONS_A_SLIDE]
                said = habit([truths[suspect["id"]] for suspect in best], rng)
                for suspect, yes in zip(best, said, strict=True):
                    _post(client, "decisions", suspects=[suspect["id"]], verdict="confirmed" if yes else "rejected")
                result = {"outcome": "positive", "species": ["undetermined"]} if any(said) else {"outcome": "negative"}
                despite = ["suspects-undecided", "no-density"]
                started_s = time.process_time()
                _post(
                    client,
                    f"examinations/{slide['serial']}/results",
                    method="eye",
                    film="thick",
                    despite=despite,
                    **result,
                )
                learnt = unpack(client.get(f"/api/models/{film}.zip").data)
                decisions, longest_s = decisions + len(said), max(longest_s, time.process_time() - started_s)
    return learnt, decisions, longest_s


def _press(client: FlaskClient, slide_id: int, fields: list[LabelledField], camera: FakeCamera) -> Counted:
    for field in fields:
        camera.show(load_picture(field.path))
        if field_id := _post(client, f"slides/{slide_id}/press")["last"]["field"]:
            yield field_id, field


def _send(client: FlaskClient, slide_id: int, fields: list[LabelledField]) -> Counted:
    """The box's camera is left in place, so that what is learnt must be the phone's own."""
    photos = f"slides/{slide_id}/photos"
    by_name = {f"{number}{field.path.suffix}": field for number, field in enumerate(fields)}
    for name, field in by_name.items():
        client.put(f"/api/{photos}/{name}?phone=one", data=field.path.read_bytes())
    _post(client, f"{photos}/read?phone=one", um_per_px=fields[0].scale)
    while _get(client, f"{photos}?phone=one")["reading"]:
        time.sleep(0.5)
    return ((stored["id"], by_name[stored["source"]]) for stored in _get(client, f"slides/{slide_id}/fields")["fields"])


def _truths(client: FlaskClient, film: Film, counted: Counted) -> dict[int, bool]:
    """Whether a parasite is labelled at each suspect of these fields."""
    truths: dict[int, bool] = {}
    for field_id, field in counted:
        stored = _get(client, f"fields/{field_id}")
        zoom = load_picture(field.path).shape[1] / stored["width"]
        ids = {
            Detection(Label.PARASITE, each["score"], tuple(zoom * px for px in each["box"])): each["id"]
            for each in stored["suspects"]
        }
        truths |= {ids[found]: mark is not None for found, mark in match(ids, field.marks, film, field.scale)}
    return truths


def _get(client: FlaskClient, path: str) -> Any:
    return client.get(f"/api/{path}").json


def _post(client: FlaskClient, path: str, **body: object) -> Any:
    response = client.post(f"/api/{path}", json=body)
    if response.status_code >= 400:
        raise click.ClickException(f"{path}: {response.text}")
    return response.json


if __name__ == "__main__":
    main()
