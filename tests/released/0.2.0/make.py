"""Write the files in this folder with release 0.2.0's own code, on simulated slides.

    mkdir /tmp/old && git archive dba924b | tar -x -C /tmp/old
    PYTHONPATH=/tmp/old/device:/tmp/old/tests python tests/released/0.2.0/make.py

The files stand for what clinics have stored, so they are not written again when a test fails.
"""

import io
import json
import shutil
import tempfile
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import cv2
from click.testing import CliRunner
from smearbox.station.trailing import TrailingLook

from smearbox.cli import main as smearbox
from smearbox.exam.terms import Film
from smearbox.records.database import schema_scripts
from smearbox.settings import load_settings
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.bundle import load_bundle, pack, shipped_path, unpack
from staff import PIN, signed_in
from stations import UM_PER_PX, running, wait_for

HERE = Path(__file__).parent
# An examination of a few presses.
SETTINGS = """[thresholds]
negative_standard_fields = 1
detection_limit_per_ul = 1000000
short_count_cells = 2
long_count_cells = 3
thin_count_cells = 50
"""
FALCIPARUM = {"outcome": "positive", "species": ["falciparum"]}


def post(visitor, path, **form):
    response = visitor.post(path, **form)
    assert response.status_code == 200, (path, response.text)


def box_in(data_dir):
    settings = dict(load_settings(data_dir))
    del settings["threads"]
    return running(data_dir, demo=False, settings=settings)


def act_as_ama(box):
    box.client.environ_base["HTTP_AUTHORIZATION"] = "Bearer " + box.post("/sign-in", name="Ama", pin=PIN)["token"]


def install_own_bundle(ama):
    """A bundle of format 2 with one network, which keeps these files small."""
    former = load_bundle(shipped_path(Film.THIN).parent / "0.1.0" / "thin.zip")
    own = pack(former.card, former.parts)
    post(ama, "/administration/models/try", bundle=(io.BytesIO(own), "thin.zip"))
    post(ama, "/administration/models/install", sha256=unpack(own).sha256)


def start(box, code, film, seed, per_ul):
    box.clock.advance(timedelta(minutes=10))
    box.camera.slide = SimulatedSlide(film, seed, parasites_per_ul=per_ul)
    return box.start(code, film)


def picture(film, seed, per_ul):
    return cv2.imencode(".jpg", SimulatedSlide(film, seed, parasites_per_ul=per_ul).render(0, 0, 640, 480, UM_PER_PX))[
        1
    ]


def teach(box):
    for seed in (1, 2):
        slide = start(box, f"OPD-{seed}", Film.THICK, seed, 40_000)
        box.press_until(slide, lambda now: now["counts"]["parasite"] >= 12)
        suspects = [each["id"] for each in box.get(f"/slides/{slide['id']}/suspects?count=999")["best"]]
        for verdict, some in (("confirmed", suspects[:5]), ("rejected", suspects[-4:])):
            for suspect in some:
                box.decide([suspect], verdict)
        box.sign(slide, **FALCIPARUM, method="eye", hand_parasites=120, hand_cells=200)
    assert box.station.learning.state(Film.THICK, 60).in_use


def read_photo(box):
    slide = start(box, "PHOTO", Film.THIN, 0, 0)
    photos = f"/slides/{slide['id']}/photos"
    box.client.put(f"/api{photos}/1.jpg?phone=ama", data=picture(Film.THIN, 3, 300_000).tobytes())
    box.post(f"{photos}/read?phone=ama", 202, um_per_px=UM_PER_PX)
    wait_for(lambda: not box.get(f"{photos}?phone=ama")["reading"])
    box.decide(box.suspects(slide), "confirmed")
    box.sign(slide, **FALCIPARUM, film="thin")


def import_folder(data_dir, study):
    (study / "IMPORTED").mkdir(parents=True)
    (study / "IMPORTED" / "1.jpg").write_bytes(picture(Film.THIN, 6, 300_000).tobytes())
    options = ["--film", "thin", "--um-per-px", str(UM_PER_PX), "--data-dir", str(data_dir)]
    assert CliRunner().invoke(smearbox, ["import", str(study), *options]).exit_code == 0


def main(folder):
    assert len(schema_scripts()) == 13, "this is not release 0.2.0"
    (data_dir := folder / "data").mkdir()
    (data_dir / "settings.toml").write_text(SETTINGS)
    with box_in(data_dir) as box:
        ama = signed_in(box)
        act_as_ama(box)
        install_own_bundle(ama)
        teach(box)
        read_photo(box)
        import_folder(data_dir, folder / "study")
        # Two are left half read: one parked, by the clinic's own model, and one on the stage, by the learnt head.
        for code, film, seed, per_ul in (("HALF-THIN", Film.THIN, 4, 300_000), ("HALF-THICK", Film.THICK, 5, 20_000)):
            slide = start(box, code, film, seed, per_ul)
            box.press_until(slide, lambda state: state["counts"]["parasite"] >= 2)
            box.decide(box.suspects(slide)[:1], "confirmed")
    # The power fails before the second look has seen the last field.
    with patch.object(TrailingLook, "_judge_some", lambda self: False), box_in(data_dir) as box:
        ama = signed_in(box)
        act_as_ama(box)
        box.camera.slide = SimulatedSlide(Film.THICK, 7, parasites_per_ul=20_000)
        box.post(f"/slides/{slide['id']}/identify")
        waiting = box.post(f"/slides/{slide['id']}/press", wait=False)["slide"]
        assert waiting["unjudged"] > 5
        (HERE / "waiting.json").write_text(json.dumps({key: waiting[key] for key in ("counts", "unjudged")}) + "\n")
        (HERE / "backup-small.tar.gz").write_bytes(ama.get("/administration/backup/download?pictures=few").data)
    (data_dir / "cookie-secret").unlink()
    shutil.make_archive(HERE / "data-folder", "gztar", data_dir)
    # What 0.2.0 itself shows, once it has caught up.
    with box_in(data_dir) as box:
        act_as_ama(box)
        examinations = [box.get(f"/examinations/{serial}") for serial in range(1, 7)]
        (HERE / "examinations.json").write_text(json.dumps(examinations, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
