import io
import json
from datetime import timedelta
from functools import cache

import cv2
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import ExifTags, Image

from media import png_header, write_video
from smearbox.cli import main
from smearbox.exam.terms import Film
from smearbox.hardware.cameras import open_camera
from smearbox.simulation.slide import SimulatedSlide
from stations import running, wait_for

UM_PER_PX = 0.16


@cache
def film(kind, number, um_per_px=UM_PER_PX):
    per_ul = {Film.THICK: 20_000, Film.THIN: 300_000}[kind]
    return SimulatedSlide(kind, 3, parasites_per_ul=per_ul).render(150 * number, 0, 800, 600, um_per_px)


def jpeg(picture, zoom=1.0):
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Model] = "Secret phone"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = "Secret village"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DigitalZoomRatio] = zoom
    Image.fromarray(picture[..., ::-1]).save(file, "JPEG", quality=95, exif=exif)
    return file.getvalue()


def photos(kind, *numbers):
    return {f"IMG_{number}.jpg": jpeg(film(kind, number)) for number in numbers}


class Phone:
    def __init__(self, box, slide, name="phone-1"):
        self.box, self.name, self.path = box, name, f"/slides/{slide['id']}/photos"

    def put(self, name, content, **query):
        return self.box.client.put(f"/api{self.path}/{name}", data=content, query_string={"phone": self.name} | query)

    def begin(self, **body):
        self.box.post(f"{self.path}/read?phone={self.name}", 202, **body)

    def finish(self):
        return wait_for(lambda: (now := self.box.get(f"{self.path}?phone={self.name}"))["reading"] is False and now, 90)

    def send(self, files, *, set_up="false", **body):
        for name, content in files.items():
            assert self.put(name, content, set_up=set_up).json["received"] == len(content)
        self.begin(**body)
        return self.finish()


@pytest.fixture
def box(tmp_path):
    with running(tmp_path / "data", open_camera("none"), um_per_px=None) as box:
        yield box


def outcomes(report):
    return {photo["name"]: photo["reason"] or photo["status"] for photo in report["photos"]}


def stored_bytes(tmp_path):
    return b"".join(path.read_bytes() for path in (tmp_path / "data").rglob("*") if path.is_file())


def test_photos_stacks_and_videos_count_as_in_scan_and_leave_no_exif(box, tmp_path):
    (folder := tmp_path / "slide").mkdir()
    for name, content in photos(Film.THIN, 10, 2).items():
        (folder / name).write_bytes(content)
    (folder / "IMG_3 again.jpg").write_bytes(jpeg(film(Film.THIN, 2)))
    (folder / "IMG_4 blurred.jpg").write_bytes(jpeg(cv2.GaussianBlur(film(Film.THIN, 4), (0, 0), 8)))
    (folder / "IMG_5 cut.jpg").write_bytes(jpeg(film(Film.THIN, 5))[:9000])
    write_video(folder / "IMG_10.MOV", [cv2.resize(film(Film.THIN, 10), (400, 300))] * 3)
    heights = [cv2.GaussianBlur(film(Film.THIN, 6), (0, 0), 1.2), film(Film.THIN, 6)]
    tifffile.imwrite(folder / "stack.tif", np.stack(heights)[..., ::-1], photometric="rgb")
    write_video(folder / "sweep.mp4", (film(Film.THIN, 8)[:480, x : x + 640].copy() for x in range(0, 161, 32)))
    scan = CliRunner().invoke(main, ["scan", str(folder), "--film", "thin", "--json"])
    expected = json.loads(scan.stdout.splitlines()[-1])

    phone = Phone(box, slide := box.start(film="thin"))
    files = {path.name: path.read_bytes() for path in sorted(folder.iterdir(), reverse=True)}
    for report in (phone.send(files), phone.send(files)):
        assert (report["slide"]["counts"], report["slide"]["fields"]) == (expected["counts"], expected["fields"])
        assert outcomes(report) == {
            "IMG_2.jpg": "counted",
            "IMG_3 again.jpg": "repeat",
            "IMG_4 blurred.jpg": "blurred",
            "IMG_5 cut.jpg": "unreadable",
            "IMG_10.jpg": "counted",
            "IMG_10.MOV": "live-clip",
            "stack.tif": "counted",
            "sweep.mp4": "counted",
        }
    assert box.slide["counts"] == expected["counts"]
    sources = [field["source"] for field in box.get(f"/slides/{slide['id']}/fields")["fields"]]
    assert sources[:3] == ["IMG_2.jpg", "IMG_10.jpg", "stack.tif, page 1"]
    assert b"Secret village" in files["IMG_2.jpg"]
    assert b"Secret" not in stored_bytes(tmp_path)


def test_a_thin_photo_of_another_size_says_why_the_thick_ones_still_wait(box):
    phone = Phone(box, box.start())
    phone.send(photos(Film.THICK, 0))
    report = phone.send({"thin.jpg": jpeg(film(Film.THIN, 0)[:, :700])}, set_up="true")
    assert report["needs_scale"] == ["800x600"]
    (news,) = report["display"]["news"]
    assert "another size or zoom" in news


def test_a_thick_film_waits_for_the_phones_scale_which_is_kept_for_that_phone_alone(box):
    phone = Phone(box, box.start())
    report = phone.send(photos(Film.THICK, 0))
    assert (report["needs_scale"], outcomes(report)) == (["800x600"], {"IMG_0.jpg": "needs-scale"})
    assert phone.send(photos(Film.THICK, 1), set_up="true")["news"] == ["no-red-cells"]
    report = phone.send(photos(Film.THIN, 0), set_up="true")
    assert (report["needs_scale"], outcomes(report), report["slide"]["fields"]) == ([], {"IMG_0.jpg": "counted"}, 1)
    assert report["photos"][0]["um_per_px"] == pytest.approx(UM_PER_PX, rel=0.08)

    slide = box.start("P-2")
    assert outcomes(Phone(box, slide).send(photos(Film.THICK, 2))) == {"IMG_2.jpg": "counted"}
    assert Phone(box, slide, "phone-2").send(photos(Film.THICK, 3))["needs_scale"] == ["800x600"]


def through_eyepiece(picture, radius_px):
    return cv2.bitwise_and(picture, cv2.circle(np.zeros_like(picture), (400, 300), radius_px, (255,) * 3, -1))


@pytest.mark.parametrize("told_by", ["exif", "eyepiece"])
def test_a_changed_zoom_stops_a_thick_film_until_it_has_a_new_scale(box, told_by):
    phone = Phone(box, box.start())
    first, second = (through_eyepiece(film(Film.THICK, number), 280) for number in (0, 1))
    phone.send({"1.jpg": jpeg(first)}, um_per_px=UM_PER_PX)
    closer = film(Film.THICK, 2, UM_PER_PX / 1.4)
    zoomed = jpeg(through_eyepiece(closer, 280), 1.4) if told_by == "exif" else jpeg(through_eyepiece(closer, 392))
    report = phone.send({"2.jpg": jpeg(second), "3.jpg": zoomed})
    assert (report["news"], report["slide"]["fields"], report["needs_scale"]) == (["zoom-changed"], 2, ["800x600"])
    assert outcomes(phone.send({}, um_per_px={"600x800": UM_PER_PX / 1.4}))["3.jpg"] == "counted"


def test_a_thin_film_keeps_its_scale_from_photo_to_photo_and_follows_a_new_zoom(box):
    phone = Phone(box, box.start(film="thin"))
    phone.send(photos(Film.THIN, 0))
    assert phone.send(photos(Film.THIN, 1))["news"] == []
    report = phone.send({"near.jpg": jpeg(film(Film.THIN, 2, UM_PER_PX / 1.4))})
    first, second, near = (photo["um_per_px"] for photo in report["photos"])
    assert (second, first / near, report["news"]) == (first, pytest.approx(1.4, rel=0.08), ["zoom-followed"])


def test_a_file_goes_on_where_it_broke_off_and_a_repeated_piece_does_no_harm(box):
    phone, content = Phone(box, box.start(film="thin")), jpeg(film(Film.THIN, 0))
    about = {"size": len(content), "key": "17"}
    for offset, received in ((0, 1000), (1000, 2000), (1000, 2000), (0, 2000), (5000, 2000)):
        assert phone.put("a.jpg", content[offset : offset + 1000], offset=offset, **about).json["received"] == received
    assert phone.send({})["photos"] == []
    phone.put("a.jpg", content[2000:], offset=2000, **about)
    assert outcomes(phone.send({})) == {"a.jpg": "counted"}


def test_photos_of_one_name_are_all_counted_and_one_that_was_undone_counts_again(box):
    phone = Phone(box, slide := box.start(film="thin"))
    for content in photos(Film.THIN, 0, 1).values():
        phone.put("image.jpg", content)
    counts = phone.send({})["slide"]["counts"]
    box.post(f"/slides/{slide['id']}/undo")
    assert [photo["status"] for photo in phone.finish()["photos"]] == ["counted", "undone"]
    assert phone.send({"image.jpg": content})["slide"]["counts"] == counts


def test_photos_go_to_their_own_slide_when_another_is_started(box):
    phone = Phone(box, box.start(film="thin"))
    for name, content in photos(Film.THIN, 0, 1, 2).items():
        phone.put(name, content)
    phone.begin()
    box.start("P-2", "thin")
    assert (phone.finish()["slide"]["fields"], box.slide["fields"]) == (3, 0)


def test_a_restart_keeps_what_was_counted_and_no_file_that_was_waiting(tmp_path):
    with running(tmp_path / "data", open_camera("none")) as box:
        phone = Phone(box, slide := box.start(film="thin"))
        phone.send(photos(Film.THIN, 0))
    (tmp_path / "data/incoming").mkdir()
    (tmp_path / "data/incoming/left by a power cut.jpg").write_bytes(jpeg(film(Film.THIN, 1)))
    with running(tmp_path / "data", open_camera("none")) as box:
        assert b"Secret" not in stored_bytes(tmp_path)
        assert Phone(box, slide).send(photos(Film.THIN, 0, 1))["slide"]["fields"] == 2


def test_signing_deletes_that_slides_unread_files_with_their_exif_data(box, tmp_path):
    slides = [box.start(code) for code in ("P-1", "P-2")]
    for slide in slides:
        Phone(box, slide).send(photos(Film.THICK, 0))
    for slide, files_left in zip(slides, (1, 0), strict=True):
        assert b"Secret" in stored_bytes(tmp_path)
        box.sign(slide, outcome="invalid", method="eye", film="thick", reason="Washed off")
        wait_for(lambda left=files_left: len(list((tmp_path / "data/incoming").iterdir())) == left)
    assert b"Secret" not in stored_bytes(tmp_path)


def test_files_that_a_phone_left_behind_are_deleted(box, tmp_path):
    Phone(box, box.start()).send(photos(Film.THICK, 0))
    assert list((tmp_path / "data/incoming").iterdir())
    box.clock.advance(timedelta(minutes=61))
    wait_for(lambda: not list((tmp_path / "data/incoming").iterdir()))


def test_limits_and_closed_examinations_are_refused_with_their_cause(box):
    phone = Phone(box, slide := box.start(film="thin"))
    assert phone.put("a.jpg", b"x", size=201 * 2**20).json["code"] == "file-too-large"
    assert [phone.put("a.jpg", b"xx", **query).status_code for query in ({"size": 1}, {"offset": "-1"})] == [422] * 2
    (huge,) = phone.send({"..%5Chuge.png": png_header(9000, 9000)})["photos"]
    assert (huge["name"], huge["reason"], "52 megapixels" in huge["text"]) == ("huge.png", "too-large", True)
    box.sign(slide, outcome="invalid", reason="Washed off")
    assert phone.put("a.jpg", b"x").json["code"] == "signed"


def test_a_file_that_would_fill_the_card_is_refused(tmp_path):
    with running(tmp_path, open_camera("none"), space=lambda folder: (600 * 2**20, 2**34)) as box:
        assert Phone(box, box.start()).put("a.mp4", b"x", size=100 * 2**20).json["code"] == "inbox-full"


def test_the_last_photo_is_taken_back_off_the_stage_once_and_can_be_sent_again(box):
    phone, files = Phone(box, slide := box.start()), photos(Film.THICK, 0, 1)
    both = phone.send(files, um_per_px=UM_PER_PX)
    assert [photo["last"] for photo in both["photos"]] == [False, True]
    box.post(f"/slides/{slide['id']}/park")
    undo, field = f"{phone.path}/undo", both["slide"]["last_field"]
    box.decide(confirmed := [box.get(f"/fields/{field}")["suspects"][0]["id"]], "confirmed")
    assert box.post(undo, 409, field=field)["confirmed"] == confirmed
    after = box.post(undo, field=field, deleting=confirmed)
    assert (outcomes(after), after["slide"]["fields"]) == ({"IMG_0.jpg": "counted", "IMG_1.jpg": "undone"}, 1)
    assert box.post(undo, 409, field=field)["code"] == "changed"
    assert phone.send(files)["slide"]["counts"] == both["slide"]["counts"]


def test_a_photo_that_was_counted_for_one_patient_is_set_aside_for_another(box):
    first, second = (Phone(box, box.start(code, "thin")) for code in ("FATIMA", "GRACE"))
    first.send(photos(Film.THIN, 0))
    report = second.send({"renamed.jpg": jpeg(film(Film.THIN, 0))} | photos(Film.THIN, 1))
    assert outcomes(report) == {"IMG_1.jpg": "counted", "renamed.jpg": "other-patient"}
    assert (report["photos"][1]["counted_for"], report["slide"]["fields"]) == (1, 1)
    assert "counted for FATIMA, No. 1" in report["photos"][1]["text"]
    box.post(f"{first.path}/undo")
    assert second.send({"renamed.jpg": jpeg(film(Film.THIN, 0))})["slide"]["fields"] == 2


def test_a_corrected_scale_counts_the_photos_again_unless_that_would_lose_work(box):
    phone, files = Phone(box, slide := box.start()), photos(Film.THICK, 0)
    wrong = phone.send(files, um_per_px=0.14)["slide"]
    right = phone.send(files, um_per_px=UM_PER_PX)
    assert (right["slide"]["fields"], right["photos"][0]["um_per_px"]) == (1, UM_PER_PX)
    assert right["slide"]["area_mm2"] / wrong["area_mm2"] == pytest.approx((UM_PER_PX / 0.14) ** 2, rel=0.03)
    box.decide(box.suspects(slide)[:1], "confirmed")
    report = phone.send(files, um_per_px=0.15)
    assert (report["news"], report["slide"]["confirmed"]) == (["scale-differs"], 1)


def test_a_typed_scale_lasts_though_no_photo_was_waiting(box):
    phone = Phone(box, box.start())
    phone.send(photos(Film.THICK, 0), um_per_px=0.15)
    assert phone.send({}, um_per_px={"800x600": UM_PER_PX})["scales"] == [{"size": "800x600", "um_per_px": UM_PER_PX}]
    assert phone.send(photos(Film.THICK, 1))["photos"][1]["um_per_px"] == UM_PER_PX


@pytest.mark.parametrize("without_exif", ["set-up", "field"])
def test_a_photo_that_tells_no_optics_shares_the_scale_of_one_that_does(box, without_exif):
    def file(kind, bare):
        return cv2.imencode(".jpg", film(kind, 0))[1].tobytes() if bare else jpeg(film(kind, 0))

    phone = Phone(box, box.start())
    phone.send({"thin.jpg": file(Film.THIN, without_exif == "set-up")}, set_up="true")
    report = phone.send({"1.jpg": file(Film.THICK, without_exif == "field")})
    assert (outcomes(report), report["news"]) == ({"1.jpg": "counted"}, [])
    assert phone.send({"2.jpg": jpeg(film(Film.THICK, 1), zoom=2)})["news"] == ["zoom-changed"]


def test_a_video_that_the_set_up_would_refuse_gives_no_scale_and_no_field(box, tmp_path):
    write_video(path := tmp_path / "small.mp4", [SimulatedSlide(Film.THIN).render(0, 0, 480, 360, 0.5)] * 3)
    phone, files = Phone(box, box.start(film="thin")), {path.name: path.read_bytes()}
    assert phone.send(files, set_up="true")["news"] == ["too-coarse"]
    report = phone.send(files)
    assert (outcomes(report), report["slide"]["fields"], report["scales"]) == ({"small.mp4": "too-coarse"}, 0, [])
