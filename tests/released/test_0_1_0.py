"""What release 0.1.0 stored opens whole. 0.1.0/make.py says how it was written."""

import csv
import io
import json
from pathlib import Path

import pytest

from old_records import as_of, assert_whole, finish, opened, take_up
from smearbox.exam.terms import Film, Label
from smearbox.records.audit import latest_events
from smearbox.vision.bundle import load_bundle, shipped_path
from smearbox.vision.detector import Detector
from staff import PIN
from stations import UM_PER_PX, touring_camera

RELEASED = Path(__file__).with_name("0.1.0")
EXAMINATIONS = json.loads((RELEASED / "examinations.json").read_text(encoding="utf-8"))
HALF_READ = {each["slides"][0]["film"]: each for each in EXAMINATIONS if each["patient_code"].startswith("HALF")}


@pytest.fixture(params=["data-folder", "backup-full", "backup-small"])
def source(request):
    return request.param


@pytest.fixture
def box(source, tmp_path):
    # The data folder has its own calibration, and a backup has none.
    with opened(RELEASED, source, tmp_path, None if source == "data-folder" else UM_PER_PX) as box:
        yield box


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_the_records_are_whole_and_signed_results_are_as_signed(box, source):
    # A slide of its sample awaits a second read, and is hidden from Ama until she gives that up.
    box.client.post("/quality/give-up", data={"serial": [then["serial"] for then in EXAMINATIONS]})
    assert_whole(box, EXAMINATIONS, all_pictures=source != "backup-small")
    exported = rows((RELEASED / "register.csv").read_bytes().decode())
    today = rows(box.client.get("/reports/register.csv").text)
    assert [as_of(*pair) for pair in zip(exported, today, strict=True)] == exported

    assert box.post("/sign-in", name="Kofi", pin=PIN)["token"]
    box.post("/sign-in", 401, name="Zoé", pin=PIN)
    assert "Control slide saved" in {event.action for event in latest_events(box.database, limit=99)}
    for page, text in [
        ("/administration/clinic", "Centre de santé"),
        ("/administration/controls", "QC-1"),
        ("/quality?month=2026-03", "Kofi"),
        ("/register?code=OPD-18", "OPD-18</strong>"),
    ]:
        assert text in box.client.get(page).text, page


def test_a_half_read_slide_goes_on_if_the_clinic_has_its_model_and_is_otherwise_counted_again(box, source):
    for film, then in HALF_READ.items():
        slide = take_up(box, then)
        if (source, film) == ("data-folder", "thin"):
            assert box.press(slide)["slide"]["fields"] == slide["fields"] + 1
        else:
            assert box.post(f"/slides/{slide['id']}/press", 409)["code"] == "model-changed"
            confirmed = box.post(f"/slides/{slide['id']}/clear", 409)["confirmed"]
            box.post(f"/slides/{slide['id']}/clear", deleting=confirmed)
            assert box.press(slide)["slide"]["bundle_sha256"] == load_bundle(shipped_path(Film(film))).sha256
        finish(box, slide)


def test_a_slide_that_a_former_model_half_read_can_be_signed_as_it_is(box):
    (slide,) = HALF_READ["thick"]["slides"]
    assert box.sign(slide, outcome="positive", species=["falciparum"], count_pending=True)["results"]
    assert box.station.feed.state.on_stage.assessed.tally.performance.losses


@pytest.mark.parametrize(("film", "per_ul", "cell"), [(Film.THICK, 20_000, Label.WBC), (Film.THIN, 300_000, Label.RBC)])
def test_both_bundles_load_and_read_a_field(film, per_ul, cell):
    bundle = load_bundle(RELEASED / f"{film}.zip")
    assert (bundle.card.film, bundle.sha256) == (film, HALF_READ[film]["slides"][0]["bundle_sha256"])
    found = Detector(bundle).detect(touring_camera(film, parasites_per_ul=per_ul).picture(), UM_PER_PX)
    assert {each.label for each in found} >= {Label.PARASITE, cell}
