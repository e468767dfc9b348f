"""The same pictures give the same counts, suspects and review, whichever way they come in."""

import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from smearbox.cli import main
from smearbox.exam.terms import Film
from smearbox.hardware.cameras import open_camera
from smearbox.simulation.slide import SimulatedSlide
from stations import UM_PER_PX, running, wait_for


def smearbox(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def as_stored(box, slide_id=1):
    slide, best = box.get(f"/slides/{slide_id}"), box.get(f"/slides/{slide_id}/suspects?count=24")["best"]
    fields = [box.get(f"/fields/{each['id']}") for each in box.get(f"/slides/{slide_id}/fields")["fields"]]
    return {
        "totals": (slide["fields"], round(slide["area_mm2"], 6), slide["counts"], slide["finding"]),
        "suspects": [[(each["score"], each["box"]) for each in field["suspects"]] for field in fields],
        "review": [(round(each["score"], 6), each["near_miss"]) for each in best],
    }


@pytest.mark.parametrize(("film", "per_ul"), [(Film.THICK, 20_000), (Film.THIN, 300_000)])
def test_a_camera_an_upload_an_import_and_a_scan_agree(tmp_path, film, per_ul):
    (folder := tmp_path / "study" / "P-1").mkdir(parents=True)
    slide = SimulatedSlide(film, 3, parasites_per_ul=per_ul)
    # New film, film that overlaps it, more that is paler and softer, and the first again.
    pictures = [slide.render(x_um, 0, 640, 480, UM_PER_PX) for x_um in (0, 60, 300, 450, 0)]
    for number, stain in ((2, 0.75), (3, 0.55)):
        pictures[number] = (230 - stain * (230.0 - cv2.GaussianBlur(pictures[number], (0, 0), 0.6))).astype(np.uint8)
    for number, picture in enumerate(pictures):
        cv2.imwrite(str(folder / f"{number}.png"), picture)
    options = "--film", film, "--um-per-px", UM_PER_PX

    with running(tmp_path / "camera", open_camera(str(folder))) as box:
        box.press(box.start(film=film), len(pictures))
        pressed = as_stored(box)
    assert pressed["totals"][0] == 4
    assert {near_miss for _, near_miss in pressed["review"]} == {False, film is Film.THIN}

    with running(tmp_path / "phone", open_camera("none"), um_per_px=None) as box:
        photos = f"/slides/{box.start(film=film)['id']}/photos"
        for path in folder.iterdir():
            box.client.put(f"/api{photos}/{path.name}", data=path.read_bytes())
        box.post(f"{photos}/read", 202, um_per_px=UM_PER_PX)
        wait_for(lambda: not box.get(photos)["reading"], 90)
        assert as_stored(box) == pressed

    smearbox("import", folder.parent, *options, "--data-dir", tmp_path / "import")
    with running(tmp_path / "import", open_camera("none"), um_per_px=None) as box:
        assert as_stored(box) == pressed

    *fields, total = map(json.loads, smearbox("scan", folder, *options, "--json", "--min-score", 0.1).splitlines())
    assert (total["fields"], total["area_mm2"], total["counts"], total["finding"]) == pressed["totals"]
    assert total["near_misses"] == sum(near_miss for _, near_miss in pressed["review"])
    for field, stored in zip((each for each in fields if each["used"]), pressed["suspects"], strict=True):
        listed = [(each["score"], each["box"]) for each in field["detections"]]
        assert all((round(score, 6), [round(px, 1) for px in box]) in listed for score, box in stored)
