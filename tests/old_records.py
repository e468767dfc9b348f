"""Open what an earlier release stored, from tests/released."""

import tarfile
from contextlib import contextmanager

from smearbox.exam.terms import Film
from smearbox.settings import load_settings
from smearbox.simulation.slide import SimulatedSlide
from staff import PIN, restore, signed_in
from stations import UM_PER_PX, running

PATIENT = ("patient_code", "age_years", "sex", "purpose", "white_cells_per_ul", "examined_at", "open")
SLIDE = ("id", "film", "bundle_sha256", "fields", "area_mm2", "confirmed")


@contextmanager
def opened(released, source, data_dir, um_per_px=UM_PER_PX):
    """Today's box with the old data folder or backup, to which Ama's old PIN has signed in."""
    with tarfile.open(released / "data-folder.tar.gz") as archive:
        # No backup holds the settings, whose short counts let a slide be finished in a press.
        members = None if source == "data-folder" else [archive.getmember("./settings.toml")]
        archive.extractall(data_dir, members, filter="data")
    settings = dict(load_settings(data_dir))
    del settings["threads"]
    with running(data_dir, demo=False, settings=settings, um_per_px=um_per_px) as box:
        if source != "data-folder":
            restore(signed_in(box, "Installer"), (released / f"{source}.tar.gz").read_bytes())
        box.client.environ_base["HTTP_AUTHORIZATION"] = "Bearer " + box.post("/sign-in", name="Ama", pin=PIN)["token"]
        yield box


def as_of(then, now):
    """Today's document without the keys that have been added since."""
    return {key: as_of(value, now[key]) for key, value in then.items()} if isinstance(then, dict) else now


def assert_whole(box, examinations, *, all_pictures):
    for then in examinations:
        now = box.get(f"/examinations/{then['serial']}")
        assert [now[key] for key in PATIENT] == [then[key] for key in PATIENT]
        assert [as_of(*pair) for pair in zip(then["results"], now["results"], strict=True)] == then["results"]
        assert box.client.get(f"/examinations/{then['serial']}").status_code == 200
        if then["results"]:
            assert box.client.get(f"/reports/{then['serial']}.pdf").data.startswith(b"%PDF")
        for old, slide in zip(then["slides"], now["slides"], strict=True):
            assert [slide[key] for key in SLIDE] == [old[key] for key in SLIDE]
            for suspect in box.get(f"/slides/{slide['id']}/suspects")["decided"]:
                if suspect["verdict"] == "confirmed" or all_pictures:
                    assert box.client.get(suspect["crop"]).data.startswith(b"\xff\xd8")


def take_up(box, examination):
    """Put a half-read slide under the objective, at new film."""
    (slide,) = examination["slides"]
    film = Film(slide["film"])
    box.camera.slide = SimulatedSlide(film, 9, parasites_per_ul=20_000 if film is Film.THICK else 300_000)
    box.post(f"/examinations/{examination['serial']}/slides", film=film)
    box.post(f"/slides/{slide['id']}/identify")
    return slide


def finish(box, slide):
    for _ in range(8):
        for which in ("best", "sample"):
            if undecided := set(box.suspects(slide, which)) - set(box.suspects(slide, "decided")):
                box.decide(sorted(undecided), "confirmed")
        if box.slide["enough"]:
            break
        box.press(slide)
    signed = box.sign(slide, outcome="positive", species=["falciparum"], film=slide["film"])
    assert (signed["open"], signed["results"][0]["density"]["per_ul"] > 0) == (False, True)
