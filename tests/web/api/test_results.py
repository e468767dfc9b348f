import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from smearbox.exam.terms import Film
from smearbox.hardware.fakes import FakeCamera
from smearbox.records.pieces import Piece
from smearbox.simulation.camera import SimulatedCamera, Tour
from smearbox.simulation.slide import SimulatedSlide
from smearbox.station.photos.inbox import Sender
from stations import SHORT, running

NEGATIVE_BY_EYE = {"outcome": "negative", "method": "eye", "despite": ["suspects-undecided"]}


@pytest.fixture
def box(tmp_path):
    with running(tmp_path, settings={"thresholds": SHORT}) as box:
        yield box


def by_eye(box, **patient):
    return box.post("/examinations", patient_code="EYE-1", **patient)


def with_suspects(box, least=1):
    return box.press_until(box.start(), lambda slide: slide["counts"]["parasite"] >= least and slide["counts"]["wbc"])


def test_there_is_no_density_and_no_positive_until_a_person_confirms(box):
    slide = with_suspects(box)
    assert (slide["density"], slide["finding"]) == (None, "needs-review")
    assert "method" in box.sign(slide, status=422, outcome="positive", species=["falciparum"])["fields"]
    box.decide(box.suspects(slide)[:1], "confirmed")
    assert box.slide["finding"] == "positive"
    assert box.slide["density"]["per_ul"] > 0


def test_too_little_film_can_be_signed_negative_only_by_eye(box):
    box.press(slide := box.start())
    box.decide(box.suspects(slide), "rejected")
    assert box.slide["finding"] == "incomplete"
    assert "method" in box.sign(slide, status=422, outcome="negative")["fields"]
    assert box.sign(slide, **NEGATIVE_BY_EYE)["results"][0]["detection_limit_per_ul"] is None


def test_under_the_real_thresholds_a_negative_is_signed_after_a_hundred_standard_fields(tmp_path):
    film = SimulatedSlide(Film.THICK, 1, parasites_per_ul=0)
    camera = SimulatedCamera(film, width_px=1280, height_px=1280, um_per_px=0.22, tour=Tour.FIELD_BY_FIELD)
    # Fields are drawn beforehand, or the box would take so slow a camera for a frozen one. Mirrored film is new film.
    drawn = [camera.still() for _ in range(20)]
    fields = [*drawn, *(field[::-1] for field in drawn)]
    with running(tmp_path, FakeCamera(fields), um_per_px=camera.um_per_px) as box:
        slide = box.press_until(box.start(), lambda now: now["standard_fields"] >= 90)
        box.decide(box.suspects(slide), "rejected")
        assert box.slide["standard_fields"] < 100
        assert "method" in box.sign(slide, status=422, outcome="negative")["fields"]

        box.press_until(slide, lambda now: now["enough"])
        box.decide(box.suspects(slide), "rejected")
        assert box.slide["advice"]["step"] == "sign-negative"
        assert box.slide["standard_fields"] >= 100
        (result,) = box.sign(slide, outcome="negative")["results"]
        assert (result["outcome"], result["method"]) == ("negative", "box")
        assert 0 < result["detection_limit_per_ul"] <= 100


def test_a_decision_from_another_phone_is_never_overwritten_unseen(box):
    slide = with_suspects(box, 2)
    first, second, *_ = box.suspects(slide)
    box.decide([second], "confirmed")
    assert box.decide([first, second], "rejected", status=409)["code"] == "changed"
    box.decide([second], "confirmed")
    assert (box.suspects(slide, "decided"), box.slide["confirmed"]) == ([second], 1)
    box.decide([second], "rejected", was="confirmed")
    assert box.slide["confirmed"] == 0


def test_a_missed_gametocyte_is_marked_once_and_left_out_of_the_density(box):
    field = box.press(slide := box.start())["last"]["field"]
    marks = [box.post(f"/fields/{field}/marks", x=0.999, y=0.001, stage="gametocyte")["id"] for _ in range(2)]
    assert marks[0] == marks[1]
    assert (box.slide["confirmed"], box.slide["density"]) == (1, None)
    assert box.client.get(f"/api/suspects/{marks[0]}.jpg").data.startswith(b"\xff\xd8")
    assert "method" in box.sign(slide, status=422, outcome="gametocytes-only")["fields"]
    assert (
        box.sign(slide, outcome="gametocytes-only", method="eye", despite=["suspects-undecided"])["results"][0][
            "gametocytes"
        ]
        == "seen"
    )


def test_a_positive_is_released_at_once_and_gets_its_count_later(box):
    slide = with_suspects(box)
    box.decide(box.suspects(slide)[:1], "confirmed")
    released = box.sign(slide, outcome="positive", species=["undetermined"], count_pending=True)
    assert (released["open"], released["results"][0]["density"]) == (True, None)
    box.post(f"/slides/{slide['id']}/identify")
    box.press_until(slide, lambda state: state["enough"])
    box.decide(box.suspects(slide, "sample"), "confirmed")
    assert "amendment" in box.sign(slide, status=422, replaces=1, **NEGATIVE_BY_EYE)["fields"]
    counted = box.sign(slide, outcome="positive", species=["falciparum"], replaces=1)
    assert counted["results"][1]["density"] == counted["density"] != None  # noqa: E711
    assert (counted["open"], box.slide) == (False, None)


def test_a_signed_slide_takes_no_more_fields_or_decisions(box):
    slide = with_suspects(box)
    box.sign(slide, **NEGATIVE_BY_EYE)
    assert box.decide(box.suspects(slide), "confirmed", status=409)["code"] == "signed"
    assert box.post(f"/examinations/{slide['serial']}/slides", 409, film="thick")["code"] == "signed"
    assert box.post(f"/slides/{slide['id']}/clear", 409)["code"] == "signed"


def test_a_slide_that_an_amendment_reopens_never_counts_its_film_twice(box):
    box.camera.tour = None
    box.press(slide := box.start())
    box.sign(slide, **NEGATIVE_BY_EYE)
    pending = {"outcome": "positive", "method": "eye", "species": ["vivax"], "count_pending": True}
    box.sign(slide, replaces=1, amendment="Second look", **pending)
    box.post(f"/examinations/{slide['serial']}/slides", film="thick")
    box.post(f"/slides/{slide['id']}/identify")
    assert box.post(f"/slides/{slide['id']}/press", 409)["code"] == "coverage-lost"
    box.post(f"/slides/{slide['id']}/clear")
    assert box.press(slide)["slide"]["fields"] == 1


def test_a_positive_that_is_amended_back_to_count_pending_is_counted_on(box):
    first = box.press_until(slide := box.start(), lambda now: now["counts"]["parasite"])
    box.decide(box.suspects(slide), "confirmed")
    positive = {"outcome": "positive", "species": ["vivax"]}
    box.sign(slide, **positive, hand_parasites=100, hand_cells=200, despite=["count-differs"])
    box.sign(slide, **positive, count_pending=True, replaces=1, amendment="Count again")
    box.post(f"/examinations/{slide['serial']}/slides", film="thick")
    box.post(f"/slides/{slide['id']}/identify")
    box.camera.tour, before = None, set(box.suspects(slide))
    # The film under the objective gives the same objects the same keys again.
    assert box.press(slide)["slide"]["fields"] == first["fields"] + 1
    assert set(box.suspects(slide)) > before
    assert not box.press(slide)["last"]["used"]
    box.post(f"/slides/{slide['id']}/undo")
    assert box.press(slide)["last"]["used"]


def test_no_result_is_signed_unasked_while_photos_wait(box):
    slide = box.start()
    box.station.photos.receive(
        Sender(slide["id"], "other"), "a.jpg", Piece(io.BytesIO(b"abc"), 0, 3), key=None, set_up=False
    )
    assert box.sign(slide, status=422, outcome="negative")["queries"] == ["files-unread"]
    box.station.photos.discard(Sender(slide["id"], "other"))
    box.sign(slide, outcome="negative")


def test_a_hand_count_uses_the_true_total_and_the_patients_own_white_cells(box):
    case = by_eye(box, white_cells_per_ul="6 500")
    signed = box.sign(case, outcome="positive", species=["vivax"], hand_parasites=130, hand_cells=260)["results"][0]
    assert (signed["method"], signed["density"]["per_ul"], signed["box_finding"]) == ("eye", 3250, None)


def test_a_hand_count_is_never_reported_as_the_boxs(box):
    box.decide(box.suspects(slide := with_suspects(box))[:1], "confirmed")
    signed = box.sign(slide, outcome="positive", species=["vivax"], hand_parasites=100, hand_cells=200)["results"][0]
    assert (signed["method"], signed["density"]["per_ul"]) == ("both", 4000)


def test_a_slide_read_during_a_power_cut_keeps_its_own_time(box):
    case = by_eye(box)
    assert "examined_at" in box.sign(case, status=422, examined_at="2026-03-10T08:00", **NEGATIVE_BY_EYE)["fields"]
    signed = box.sign(case, examined_at="2026-02-28T17:45", **NEGATIVE_BY_EYE)
    assert (signed["examined_at"], signed["results"][0]["signed_at"]) == ("2026-02-28T17:45:00", "2026-03-09T08:30:00")


def test_a_correction_is_an_amendment_with_who_when_and_why(box):
    first = box.sign(case := by_eye(box), **NEGATIVE_BY_EYE)["results"][0]
    box.clock.advance(timedelta(hours=2))
    positive = {"outcome": "positive", "species": ["ovale"], "replaces": 1}
    assert "amendment" in box.sign(case, status=422, **positive)["fields"]
    former, amended = box.sign(case, amendment="Second look", **positive)["results"]
    assert former == first
    assert [amended[key] for key in ("reader", "signed_at", "amendment")] == [
        "Demo",
        "2026-03-09T10:30:00",
        "Second look",
    ]


def test_correcting_a_signed_patient_keeps_what_was_there_and_recalculates(box):
    box.sign(by_eye(box), outcome="positive", species=["vivax"], hand_parasites=100, hand_cells=200)
    details = {"patient_code": "EYE-2", "white_cells_per_ul": "4000", "replaces": "1"}
    assert box.client.post("/examinations/1/patient", data=details).status_code == 422
    assert box.get("/examinations/1")["patient_code"] == "EYE-1"
    box.client.post("/examinations/1/patient", data=details | {"amendment": "Misread label"})
    former, amended = box.get("/examinations/1")["results"]
    assert (former["density"]["per_ul"], amended["density"]["per_ul"]) == (4000, 2000)
    assert amended["amendment"] == "Misread label"
    assert amended["changed_details"] == [
        {"name": "patient_code", "before": "EYE-1", "after": "EYE-2"},
        {"name": "white_cells_per_ul", "before": None, "after": 4000},
    ]


def test_two_phones_that_sign_at_once_give_one_result(box):
    by_eye(box)
    with ThreadPoolExecutor(2) as phones:
        answers = phones.map(
            lambda _: box.app.test_client().post("/api/examinations/1/results", json=NEGATIVE_BY_EYE), "ab"
        )
        assert sorted(answer.status_code for answer in answers) == [201, 409]
    assert len(box.get("/examinations/1")["results"]) == 1


def test_a_double_tap_starts_one_examination_and_only_an_empty_one_can_be_discarded(box):
    slide = box.start()
    assert box.start() == slide
    box.press(slide)
    assert box.post("/examinations/1/discard", 409)["code"] == "not-empty"
    box.post(f"/slides/{slide['id']}/undo")
    box.post("/examinations/1/discard")
    assert (box.slide, box.start()["serial"]) == (None, 2)
