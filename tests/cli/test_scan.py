import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import ExifTags, Image

from media import png_header, write_video
from smearbox.cli import main
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film
from smearbox.simulation.camera import SimulatedCamera, Tour
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.bundle import shipped_path

THIN = ("--film", "thin", "--um-per-px", "0.16")
FIELD_MM2 = 640 * 480 * 0.16**2 / 1e6


@cache
def fields(film):
    per_ul = {Film.THICK: 10_000, Film.THIN: 400_000}[film]
    camera = SimulatedCamera(SimulatedSlide(film, 3, parasites_per_ul=per_ul), tour=Tour.FIELD_BY_FIELD)
    return [camera.still() for _ in range(3)]


def save(folder, film=Film.THIN):
    folder.mkdir(exist_ok=True)
    for number, picture in zip((1, 2, 10), fields(film), strict=True):
        cv2.imwrite(str(folder / f"{number}.png"), picture)
    return folder


@pytest.fixture
def slide(tmp_path):
    return save(tmp_path / "slide")


def scan(*arguments):
    return CliRunner().invoke(main, ["scan", *map(str, arguments)], catch_exceptions=False)


def records(*arguments, status=0):
    result = scan("--json", *arguments)
    assert result.exit_code == status, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def counted(field, label):
    return sum(found["counted"] and found["label"] == label for found in field["detections"])


@pytest.mark.parametrize(("film", "cell", "per_ul"), [(Film.THICK, "wbc", 8000), (Film.THIN, "rbc", 5_000_000)])
def test_json_lines_give_each_field_and_then_their_sum(tmp_path, film, cell, per_ul):
    *read, total = records(save(tmp_path, film), "--film", film, "--um-per-px", 0.16)
    assert [field["source"] for field in read] == [str(tmp_path / f"{number}.png") for number in (1, 2, 10)]
    fixed = {"type": "field", "frame": None, "width": 640, "height": 480, "um_per_px": 0.16, "used": True}
    assert read[0] == fixed | {"reason": None} | {key: read[0][key] for key in ("source", "ms", "detections")}

    detections = [found for field in read for found in field["detections"]]
    for found in detections:
        staged = {"stage"} if film is Film.THIN and found["label"] == "parasite" else set()
        assert set(found) == {"label", "score", "counted", "box"} | staged
    counts = {label: sum(counted(field, label) for field in read) for label in ("parasite", "wbc", "rbc")}
    low, high = total.pop("suspects_per_ul_interval")
    assert low < total["suspects_per_ul"] < high
    low, high = total.pop("estimate_per_ul_interval")
    assert low <= total.pop("estimate_per_ul") < high
    assert (total.pop("review_sensitivity") is None) == (film is Film.THIN)
    for key in ("detection_limit_per_ul", "hindrance", "film_faults", "stain_strength"):
        del total[key]
    assert total.pop("near_misses") <= (24 - total["counts"]["parasite"] if film == "thin" else 0)
    assert total == {
        "type": "slide",
        "film": film,
        "fields": 3,
        "area_mm2": pytest.approx(3 * FIELD_MM2, rel=0.03),
        "standard_fields": pytest.approx(3 * FIELD_MM2 / STANDARD_FIELD_MM2, rel=0.03),
        "counts": counts,
        "suspects_per_ul": round(counts["parasite"] * per_ul / counts[cell]),
        "wrong_scale": None,
        "finding": "needs-review",
    }


def test_the_table_shows_the_same_counts(slide):
    first, *_, total = records(slide, *THIN)
    lines = [line.split() for line in scan(slide, *THIN).stdout.splitlines()]
    assert [str(counted(first, "parasite")), str(counted(first, "rbc")), str(slide / "1.png")] in lines
    assert ["Red", "cells", str(total["counts"]["rbc"])] in lines
    assert lines[-1][:2] == ["Finding", "needs-review:"]


def test_min_score_lists_weaker_detections_and_counts_none_of_them(slide):
    *usual, total = records(slide, *THIN)
    *more, same_total = records(slide, *THIN, "--min-score", 0.02)
    assert same_total == total == records(slide, *THIN, "--min-score", 0.99)[-1]
    assert sum(len(field["detections"]) for field in more) > sum(len(field["detections"]) for field in usual)


def test_a_slide_sets_fields_aside_and_independent_fields_are_all_read(slide):
    cv2.imwrite(str(slide / "black.png"), np.zeros((480, 640, 3), np.uint8))
    paths = slide / "1.png", slide / "1.png", slide / "black.png"
    *read, total = records(*paths, *THIN)
    assert [field["reason"] for field in read] == [None, "repeat", "dark"]
    assert (total["fields"], total["counts"]["rbc"]) == (1, counted(read[0], "rbc"))

    alone = records(*paths, *THIN, "--independent")
    assert [(field["type"], field["used"]) for field in alone] == [("field", True)] * 3
    assert alone[0]["detections"] == alone[1]["detections"] != []


def test_with_nothing_counted_there_is_no_density_and_no_negative(tmp_path):
    cv2.imwrite(str(tmp_path / "tiny.png"), fields(Film.THICK)[0][:1, :1])
    total = records(tmp_path, "--film", "thick", "--um-per-px", 0.16)[-1]
    assert (total["suspects_per_ul"], total["suspects_per_ul_interval"], total["finding"]) == (None, None, "incomplete")


def test_boxes_are_in_the_upright_sources_pixels_at_any_size(tmp_path):
    camera = SimulatedCamera(SimulatedSlide(Film.THIN), width_px=1100, height_px=700, um_per_px=0.07)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(camera.picture()[..., ::-1])).save(tmp_path / "phone.jpg", exif=exif, quality=92)
    field = records(tmp_path, "--film", "thin", "--um-per-px", 0.07)[0]
    assert (field["width"], field["height"]) == (1100, 700)
    boxes = np.array([found["box"] for found in field["detections"]])
    off_px = [np.hypot(*(boxes[:, :2] + boxes[:, 2:] / 2 - cell.centre).T).min() for cell in camera.truth()]
    assert np.median(off_px) < 1 / 0.07


def test_a_video_is_read_as_a_sweep(tmp_path):
    film = SimulatedSlide(Film.THIN, 3).render(0, 0, 1040, 480, 0.16)
    cv2.imwrite(str(tmp_path / "whole.png"), film)
    write_video(tmp_path / "sweep.MP4", (film[:, x : x + 640].copy() for x in range(0, 401, 20)))
    *frames, total = records(tmp_path / "sweep.MP4", *THIN)
    whole = records(tmp_path / "whole.png", *THIN)[-1]
    assert [frame["frame"] for frame in frames] == list(range(21))
    assert total["area_mm2"] == pytest.approx(whole["area_mm2"], rel=0.01)
    assert total["counts"]["rbc"] == pytest.approx(whole["counts"]["rbc"], rel=0.05)


def test_bad_files_are_named_and_the_others_are_still_counted(slide):
    clean = records(slide, *THIN)[-1]
    (slide / "3 cut.png").write_bytes((slide / "1.png").read_bytes()[:-5000])
    (slide / "4 huge.png").write_bytes(png_header(40_000, 40_000))
    (slide / "5.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    (slide / "6.mp4").write_bytes(b"no video")
    Image.open(slide / "1.png").convert("L").convert("RGB").save(slide / "7 grey.png")
    (slide / "Thumbs.db").write_bytes(b"clutter")
    # In a process of its own, since the decoders write past Python to the real standard error.
    call = [sys.executable, "-m", "smearbox", "scan", slide, slide / "8 gone.png", *THIN, "--json"]
    result = subprocess.run(call, capture_output=True, text=True)
    *read, total = map(json.loads, result.stdout.splitlines())
    assert (result.returncode, total) == (1, clean)
    bad = [field for field in read if not field["used"]]
    reasons = ["unreadable", "too-large", "unreadable", "unreadable", "not-a-film", "unreadable"]
    assert [field["reason"] for field in bad] == reasons
    messages = [line for line in result.stderr.splitlines() if "XNNPACK" not in line]
    assert [message.startswith(field["source"]) for field, message in zip(bad, messages, strict=True)] == [True] * 6


def test_a_thin_films_scale_is_measured_and_said(slide):
    result = scan(slide, "--film", "thin", "--json")
    um_per_px = json.loads(result.stdout.splitlines()[0])["um_per_px"]
    assert um_per_px == pytest.approx(0.16, rel=0.1)
    assert f"red cells: --um-per-px {um_per_px}" in result.stderr


def test_a_scale_that_cannot_be_measured_is_a_wrong_call(tmp_path):
    for film, hint in ((Film.THICK, "stage micrometer"), (Film.THIN, "red cells")):
        result = scan(save(tmp_path, Film.THICK), "--film", film)
        assert (result.exit_code, result.stdout) == (2, "")
        assert hint in result.stderr
        assert "--um-per-px" in result.stderr


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--um-per-px", "0", "range"),
        ("--um-per-px", "nan", "not a number"),
        ("--min-score", "2", "range"),
        ("--model", __file__, "not a usable model bundle"),
        ("--model", shipped_path(Film.THICK), "reads thick films"),
        ("--annotate", __file__, "cannot be made"),
    ],
    ids=["zero scale", "nan", "score", "broken bundle", "other film's bundle", "file as folder"],
)
def test_a_wrong_call_names_its_cause(slide, option, value, cause):
    result = scan(slide, *THIN, option, value)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_scale_may_have_a_decimal_comma(slide):
    assert records(slide / "1.png", "--film", "thin", "--um-per-px", "0,16")[0]["um_per_px"] == 0.16


def test_a_missing_file_is_not_blamed_on_its_red_cells(tmp_path):
    said = scan(tmp_path / "nope.jpg", "--film", "thin").stderr
    assert "nope.jpg" in said
    assert "red cells" not in said


def test_a_wrong_scale_is_refused_instead_of_filling_the_memory(slide):
    assert records(slide / "1.png", "--film", "thin", "--um-per-px", 5, status=1)[0]["reason"] == "too-large"


def test_annotated_pictures_replace_no_original_and_are_not_read_as_fields(slide, tmp_path):
    other, before = save(tmp_path / "other"), (slide / "1.png").read_bytes()
    first = records(slide, other / "1.png", *THIN, "--annotate", slide)[0]
    names = {path.name.removesuffix(".annotated.jpg") for path in slide.glob("*.annotated.jpg")}
    assert (names, (slide / "1.png").read_bytes()) == ({"1", "2", "10", "1 (2)"}, before)
    assert len(records(slide, *THIN)) == 4

    assert counted(first, "parasite")
    blue, green, red = cv2.split(cv2.imread(str(slide / "1.annotated.jpg")))
    assert ((red > 150) & (green < 60) & (blue < 60)).sum() > 100


def test_a_later_run_replaces_a_pictures_own_copy_and_no_other(slide, tmp_path):
    marked, other = tmp_path / "marked", save(tmp_path / "other", Film.THICK)
    scan(slide / "1.png", *THIN, "--annotate", marked)
    first = {path.name: path.read_bytes() for path in marked.iterdir()}
    for source in (other, slide, other):
        scan(source / "1.png", *THIN, "--annotate", marked)
    assert set(first) == {"1.annotated.jpg", "best-24.sheet.jpg"}
    assert {path.name for path in marked.iterdir()} == {*first, "1 (2).annotated.jpg", "best-24 (2).sheet.jpg"}
    assert all((marked / name).read_bytes() == content for name, content in first.items())


def test_several_folders_are_said_to_be_one_slide(slide, tmp_path):
    assert "2 folders are read as one slide. Add --slides" in scan(slide, save(tmp_path / "other"), *THIN).stderr
    assert "add --slides" in scan(tmp_path, *THIN).stderr


def enlarged(picture, factor):
    return cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)


def test_pictures_of_different_sizes_get_a_scale_each(slide):
    cv2.imwrite(str(slide / "2.png"), enlarged(fields(Film.THIN)[1], 1.5))
    *read, _ = records(slide, "--film", "thin")
    assert [field["um_per_px"] for field in read] == pytest.approx([0.16, 0.16 / 1.5, 0.16], rel=0.1)
    *read, _ = records(slide, *THIN, "--um-per-px", "720x960=0.1")
    assert [field["um_per_px"] for field in read] == [0.16, 0.1, 0.16]
    assert "different sizes" in scan(slide, *THIN).stderr


def test_a_size_without_a_scale_is_named_and_the_rest_is_read(tmp_path):
    cv2.imwrite(str(save(tmp_path, Film.THICK) / "2.png"), enlarged(fields(Film.THICK)[1], 1.5))
    result = scan(tmp_path, "--film", "thick", "--um-per-px", "640x480=0.16", "--json")
    assert (result.exit_code, json.loads(result.stdout.splitlines()[-1])["fields"]) == (1, 2)
    assert "--um-per-px 960x720=X" in result.stderr


def test_a_changed_zoom_is_noticed_by_the_red_cells(tmp_path):
    film = SimulatedSlide(Film.THIN, 3)
    for number, um_per_px in enumerate([0.16, 0.16, 0.16 / 1.4]):
        cv2.imwrite(str(tmp_path / f"{number}.png"), film.render(200 * number, 0, 960, 720, um_per_px))
    result = scan(tmp_path, "--film", "thin", "--json")
    scales = [json.loads(line)["um_per_px"] for line in result.stdout.splitlines()[:3]]
    assert scales == pytest.approx([0.16, 0.16, 0.16 / 1.4], rel=0.1)
    assert "zoom changes" in result.stderr


def test_a_thick_films_scale_comes_from_its_file_unless_one_is_given(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", fields(Film.THICK)[0][..., ::-1], metadata={"PhysicalSizeX": 0.16})
    assert records(tmp_path, "--film", "thick")[0]["um_per_px"] == 0.16
    result = scan(tmp_path, "--film", "thick", "--um-per-px", 0.18, "--json")
    assert json.loads(result.stdout.splitlines()[0])["um_per_px"] == 0.18
    assert "state 0.16" in result.stderr


def test_a_live_photos_clip_is_passed_over_and_a_sweep_of_that_name_is_not(tmp_path):
    photo = fields(Film.THIN)[0]
    cv2.imwrite(str(tmp_path / "IMG_1.JPG"), photo)
    alone = records(tmp_path, "--film", "thin")
    write_video(tmp_path / "IMG_1.MOV", [cv2.resize(photo, (480, 360))] * 3)
    for paths in ([tmp_path], sorted(tmp_path.iterdir())):
        assert records(*paths, "--film", "thin")[1:] == alone[1:]
    assert "clip of a live photo" in scan(tmp_path, *THIN).stderr
    write_video(tmp_path / "IMG_1.MOV", [fields(Film.THIN)[1]] * 3)
    assert records(tmp_path, *THIN)[-1]["fields"] > 1


def heights(picture, blurs):
    """Each a pixel further along, as focusing moves a picture."""
    moved = (np.roll(picture, number - blurs.index(0), axis=1) for number in range(len(blurs)))
    return [cv2.GaussianBlur(each, (0, 0), blur) if blur else each for each, blur in zip(moved, blurs, strict=True)]


@pytest.mark.parametrize("as_pages", [False, True], ids=["pictures", "pages"])
def test_focus_stacks_give_their_area_once_and_the_cells_of_the_sharpest_height(tmp_path, as_pages):
    first, second, _ = fields(Film.THIN)
    stacks = [*heights(first, [6, 1.6, 0.8, 0, 0.8]), *heights(second, [1.2, 0, 1.2, 6])]
    for number, picture in enumerate(stacks):
        cv2.imwrite(str(tmp_path / f"{number}.png"), picture)
    *_, sharp = records(tmp_path / "3.png", tmp_path / "6.png", *THIN)
    source = tmp_path
    if as_pages:
        tifffile.imwrite(source := tmp_path / "stacks.tif", np.stack(stacks)[..., ::-1], photometric="rgb")
    *read, total = records(source, *THIN)
    order = [field["frame"] if as_pages else int(Path(field["source"]).stem) for field in read]
    assert order == list(range(9))
    assert [number for number in order if counted(read[number], "rbc") > 3] == [3, 6]
    assert total["area_mm2"] == pytest.approx(sharp["area_mm2"], rel=0.01)
    assert total["counts"]["rbc"] == pytest.approx(sharp["counts"]["rbc"], rel=0.01)


def test_a_focus_stack_gives_the_parasites_of_every_sharp_height(tmp_path):
    field = SimulatedCamera(SimulatedSlide(Film.THICK, 3, parasites_per_ul=40_000)).still()
    # Each height loses the small bodies of one half. The model would still find them under a plain blur of 1 um.
    bare, upper, lower = cv2.medianBlur(field, 31), field.copy(), field.copy()
    upper[:, 320:], lower[:, :320] = bare[:, 320:], bare[:, :320]
    for name, picture in {"whole": field, "upper": upper, "lower": lower}.items():
        cv2.imwrite(str(tmp_path / f"{name}.png"), picture)

    def parasites(*names):
        paths = (tmp_path / f"{name}.png" for name in names)
        return records(*paths, "--film", "thick", "--um-per-px", 0.16)[-1]["counts"]["parasite"]

    assert max(parasites("upper"), parasites("lower")) < parasites("upper", "lower")
    assert parasites("upper", "lower") == pytest.approx(parasites("whole"), abs=2)


def test_a_scale_that_is_far_off_is_named_and_gives_no_density(slide):
    result = scan(slide, "--film", "thin", "--um-per-px", "0.067", "--json")
    total = json.loads(result.stdout.splitlines()[-1])
    assert total["wrong_scale"] == pytest.approx(1 / 2.4, rel=0.1)
    assert (total["suspects_per_ul"], total["estimate_per_ul"], result.exit_code) == (None, None, 0)
    assert "nearer 0.16 um per pixel" in result.stderr


def test_pictures_in_a_slides_subfolder_are_not_left_out_in_silence(slide, tmp_path_factory):
    (slide / "more").mkdir()
    (slide / "10.png").rename(slide / "more" / "10.png")
    importing = ["import", str(slide.parent), *THIN, "--data-dir", str(tmp_path_factory.mktemp("register"))]
    for result in (scan(slide, *THIN), scan(slide.parent, *THIN, "--slides"), CliRunner().invoke(main, importing)):
        assert f"The pictures in {slide / 'more'} are not read" in result.stderr
