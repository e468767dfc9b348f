"""Each fault shows its cause, gives no false result, and goes when its cause does."""

import shutil

import pytest

from smearbox.exam.terms import Film
from smearbox.hardware.camera import CameraError, CameraFault
from smearbox.hardware.fakes import FakeCamera
from smearbox.hardware.feedback import Signal
from smearbox.vision.bundle import shipped_path
from stations import FakeHost, running, touring_camera, wait_for

GB = 2**30
HEALTHY = {"camera": "ok", "model": "ok", "storage": "ok"}


def shows(box, text):
    return wait_for(lambda: text in box.client.get("/").text)


def recovers(box):
    return wait_for(lambda: box.client.get("/healthz").json == HEALTHY and not box.get("/bench")["display"]["faults"])


@pytest.mark.parametrize(("fault", "text"), [(CameraFault.MISSING, "Check its cable"), (CameraFault.FROZEN, "frozen")])
def test_a_camera_that_fails(tmp_path, fault, text):
    camera = FakeCamera([touring_camera().picture()])
    camera.fail(CameraError(fault, "as the test has it"))
    with running(tmp_path, camera) as box:
        assert box.client.get("/healthz").json == HEALTHY | {"camera": fault}
        assert shows(box, text)
        slide = box.start()
        assert box.post(f"/slides/{slide['id']}/press", 503)["code"] == "camera"
        assert box.signals == [Signal.FAULT]
        camera.fail(None)
        assert recovers(box)
        assert box.press(slide)["slide"]["fields"] == 1


def test_a_damaged_bundle_stops_its_own_film_only(tmp_path):
    bundle = tmp_path / "models" / "thin-0001.zip"
    bundle.parent.mkdir()
    bundle.write_bytes(shipped_path(Film.THIN).read_bytes()[:5000])
    with running(tmp_path) as box:
        assert box.client.get("/healthz").json["model"] == "damaged"
        assert shows(box, "thin-0001.zip is not a usable model bundle")
        assert box.post("/examinations", 503, patient_code="P-1", film="thin")["code"] == "model"
        assert box.get("/examinations")["examinations"] == []
        assert box.press(box.start())["last"]["used"]
        shutil.copy(shipped_path(Film.THIN), bundle)
        assert recovers(box)


def test_one_film_is_never_counted_by_two_models(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "thick-0001.zip").write_bytes(shipped_path(Film.THICK).read_bytes() + b"\0")
    with running(tmp_path) as box:
        box.press(slide := box.start())
        with box.station.paused():
            shutil.rmtree(tmp_path / "models")
        box.post(f"/slides/{slide['id']}/identify")
        assert box.post(f"/slides/{slide['id']}/press", 409)["code"] == "model-changed"
        box.post(f"/slides/{slide['id']}/clear")
        assert box.press(slide)["slide"]["bundle_sha256"] != slide["bundle_sha256"]


def test_a_full_card_stops_counting_but_takes_a_result(tmp_path):
    card = {"free": GB}
    with running(tmp_path, space=lambda _folder: (card["free"], 32 * GB)) as box:
        box.press(slide := box.start())
        card["free"] = 2**20
        assert shows(box, "The card is full")
        assert box.post(f"/slides/{slide['id']}/press", 503)["code"] == "storage"
        assert (
            box.sign(slide, outcome="negative", method="eye", despite=["suspects-undecided"])["slides"][0]["fields"]
            == 1
        )
        card["free"] = GB
        assert recovers(box)
        assert box.press(box.start("P-2"))["last"]["used"]


def test_a_picture_that_cannot_be_written_counts_nothing_and_covers_nothing(tmp_path):
    with running(tmp_path, FakeCamera([touring_camera().picture()])) as box:
        slide = box.start()
        box.pictures.folder.touch()
        assert box.post(f"/slides/{slide['id']}/press", 503)["code"] == "storage"
        assert (box.slide["fields"], box.signals) == (0, [Signal.FAULT])
        box.pictures.folder.unlink()
        assert recovers(box)
        assert box.press(slide)["slide"]["fields"] == 1


def test_a_damaged_database_is_kept_and_set_aside_only_with_the_box_in_hand(tmp_path):
    (tmp_path / "smearbox.sqlite").write_bytes(b"what is left of a register")
    with running(tmp_path, demo=False) as box:
        assert box.client.get("/healthz").json["storage"] == "damaged"
        assert "database is damaged" in box.client.get("/", follow_redirects=True).text
        token = box.client.get("/damaged").text.split('name="csrf_token" value="')[1].split('"')[0]
        assert "not been pressed" in box.client.post("/damaged", data={"csrf_token": token}).text
        for _ in range(5):
            box.button.press()
        assert box.client.post("/damaged", data={"csrf_token": token}).status_code == 302
        assert [kept.read_bytes() for kept in tmp_path.glob("damaged-*.sqlite")] == [b"what is left of a register"]
        assert box.client.get("/healthz").json == HEALTHY


def test_nothing_is_recorded_where_it_would_vanish(tmp_path):
    with running(tmp_path / "data", host=FakeHost(unfit="it is in RAM")) as box:
        assert shows(box, "data partition is missing")
        assert box.post("/examinations", 503, patient_code="P-1", film="thick")["code"] == "storage"
        assert list(tmp_path.iterdir()) == []
        box.host.unfit = None
        assert recovers(box)


def test_an_untrusted_clock_dates_nothing_and_counting_goes_on(tmp_path):
    with running(tmp_path) as box:
        box.clock.trusted = False
        box.press(slide := box.start())
        assert shows(box, "does not know the time")
        assert box.get("/examinations/1")["examined_at"] is None
        assert (
            box.sign(slide, status=409, outcome="negative", method="eye", despite=["suspects-undecided"])["code"]
            == "clock"
        )
        box.clock.trusted = True
        assert (
            box.sign(slide, outcome="negative", method="eye", despite=["suspects-undecided"])["examined_at"]
            == "2026-03-09T08:30:00"
        )
