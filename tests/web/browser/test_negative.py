"""The box's main job, in Chromium on a small phone: a negative of real film, and the way back to a suspect."""

import io

from playwright.sync_api import expect
from pypdf import PdfReader

import painted_slides
from phones import decide_screens, figure, sees, tap
from smearbox.exam.terms import Film
from smearbox.hardware.feedback import Signal
from smearbox.simulation.camera import SimulatedCamera
from smearbox.simulation.slide import SimulatedSlide
from stations import UM_PER_PX, running, wait_for

PHONE = {"width": 360, "height": 640}


class RealFilm:
    """A camera whose stage moves on to the next real field after each press."""

    name = "real fields"

    def __init__(self, slide):
        self._pictures = (picture for picture, _ in slide.frames())
        self._in_view = next(self._pictures)

    def frame(self):
        return self._in_view

    def still(self):
        taken, self._in_view = self._in_view, next(self._pictures)
        return taken

    def close(self):
        pass


def test_a_healthy_film_of_real_fields_goes_from_start_to_its_pdf(tmp_path, phone, shared_data):
    phone.set_viewport_size(PHONE)
    camera = RealFilm(painted_slides.PaintedSlide("four-species", "clean", seed=1))
    with running(tmp_path, camera, serve=True, um_per_px=painted_slides.UM_PER_PX) as box:
        phone.goto(box.url)
        tap(phone, "Start thick film")
        sees(phone, "tap Sweep")
        while box.slide["advice"]["step"] != "sign-negative":
            phone.goto("about:blank")
            while not (slide := box.press({"id": 1})["slide"])["enough"]:
                assert slide["fields"] < 600
            assert slide["advice"]["step"] == "review"
            phone.goto(box.url)
            figure(phone, "go_on").tap()
            decide_screens(phone, "None of these")
        tap(phone, "Sign as Demo")
        address = phone.get_by_role("link", name="PDF report").evaluate("link => link.href")
        (page,) = PdfReader(io.BytesIO(phone.request.get(address).body())).pages
        (result,) = box.get("/examinations/1")["results"]
    assert (result["outcome"], result["method"]) == ("negative", "box")
    assert 0 < result["detection_limit_per_ul"] <= 100
    assert "No malaria parasites seen Detection limit" in " ".join(page.extract_text().split())


def test_a_suspect_is_found_again_on_the_simulated_slide_by_following_the_way(tmp_path, phone):
    phone.set_viewport_size(PHONE)
    camera = SimulatedCamera(SimulatedSlide(Film.THICK, 1, parasites_per_ul=20_000), frame_interval_s=0.02)
    with running(tmp_path, camera, serve=True) as box:
        slide = box.start()
        for x_um in range(0, 301, 60):
            camera.move_to(x_um, 0)
            box.press(slide)
        suspect = box.get("/fields/1")["suspects"][0]
        phone.goto(f"{box.url}/suspects/{suspect['id']}")
        tap(phone, "Find it on the slide")
        sees(phone, "µm to go")

        while not (way := box.get("/bench")["way"])["arrived"]:
            offset = complex(way["right_um"], way["down_um"])
            step = offset * min(1, 30 / abs(offset))
            camera.move_by(step.real, step.imag)
            wait_for(lambda way=way: abs(box.get("/bench")["way"]["right_um"] - way["right_um"]) > 2)
        sees(phone, "Here it is, in the ring")
        assert box.signals[-1] is Signal.SUSPECT
        x, y, width, height = suspect["box"]
        from_middle_px = complex(x + width / 2 - 320, y + height / 2 - 240)
        assert abs(from_middle_px * UM_PER_PX - complex(camera.x_um, camera.y_um)) < 20

        expect(phone.locator("#live")).to_be_in_viewport(ratio=1)
        tap(phone, "Yes")
        wait_for(lambda: box.slide["confirmed"] == 1)
        tap(phone, "Suspects")
        wait_for(lambda: box.get("/bench")["way"] is None)
