import cv2
import numpy as np

from smearbox.exam.terms import Film
from smearbox.hardware.fakes import FakeCamera
from smearbox.reports.month_file import read_month_file
from stations import running, touring_camera


def restained(strength, fields=6):
    camera = touring_camera(Film.THICK, parasites_per_ul=0)
    levels = (240 * (np.arange(256)[:, None] / 240) ** np.broadcast_to(strength, 3)).clip(0, 255).astype(np.uint8)
    return FakeCamera([cv2.LUT(camera.still(), levels[:, None]) for _ in range(fields)])


def test_ordinary_film_has_no_fault_and_a_limit(tmp_path):
    with running(tmp_path, restained(1)) as box:
        slide = box.press(box.start(), 5)["slide"]
        assert slide["film_quality"]["faults"] == []
        assert slide["hindrance"] is None
        assert slide["detection_limit_per_ul"] > 0


def test_a_pink_film_is_named_at_the_bench_on_the_report_and_in_the_month(tmp_path):
    with running(tmp_path, restained((1, 1, 0.4))) as box:
        slide = box.start()
        four = box.press(slide, 4)["slide"]["film_quality"]
        assert four["faults"] == ["pink"]
        assert "Too pink: the buffer may be too acid" in box.client.get("/").text
        box.press(slide)
        assert box.post(f"/slides/{slide['id']}/undo")["slide"]["film_quality"] == four
    with running(tmp_path) as box:
        assert box.slide["film_quality"] == four
        signed = box.sign(slide, outcome="negative", method="eye", despite=["suspects-undecided"])
        assert signed["results"][0]["film_quality"] == four
        assert "Too pink" in box.client.get("/reports/1").text
        month = box.client.get("/register/month?month=2026-03").text
        assert "Stain, in percent of ordinary film" in month
        assert "<th>Too pink</th><td>0</td><td>1</td>" in month
        summary = read_month_file(box.client.get("/reports/month.json?month=2026-03").data).film
        assert (summary.slides, summary.faults, summary.stain_strength) == (1, {"pink": 1}, four["stain_strength"])


def test_film_that_is_far_too_pale_is_refused_a_negative_within_a_few_fields(tmp_path):
    with running(tmp_path, restained(0.15, fields=16)) as box:
        slide = box.press_until(box.start(), lambda slide: slide["advice"]["step"] == "poor-film")
        assert slide["standard_fields"] < 5
        assert slide["detection_limit_per_ul"] is None
        assert "The box can give no negative on film like this." in slide["advice"]["text"]
        assert "stain" in slide["advice"]["text"]
