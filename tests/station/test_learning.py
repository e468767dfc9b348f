"""Learning on the box. The slides are read and signed through the API, but their suspects' features are planted.

A planted look-alike has a reference parasite's features and a telltale pattern, so only learning can tell it apart.
"""

import hashlib
import io

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from registers import enter, positive
from smearbox.cli import main
from smearbox.exam.terms import Film
from smearbox.records.examinations import Purpose
from smearbox.records.pictures import give_up_pictures
from smearbox.vision.bundle import HEAD_FILE, load_bundle, shipped_path, unpack
from smearbox.vision.learning import Examples, Failing, learn
from smearbox.vision.second_look import SecondLook, logit
from staff import Visitor, add_account, restore
from stations import UM_PER_PX, running, touring_camera, wait_for

SHIPPED = load_bundle(shipped_path(Film.THICK))
SECOND, THRESHOLD = SecondLook.of(SHIPPED), SHIPPED.card.performance.threshold
ROWS = SECOND.reference
REFERENCE = Examples(ROWS["features"].astype(np.float32), ROWS["first_score"], ROWS["species"] != b"")
TELLTALE = np.random.default_rng(0).choice([-1, 1], REFERENCE.features.shape[1]) * REFERENCE.features.std(axis=0)
TELLTALE -= SECOND.head[:-1, 0] * (TELLTALE @ SECOND.head[:-1, 0]) / np.square(SECOND.head[:-1, 0]).sum()
MODELS = "/administration/models"


def planted(parasite, seed):
    rows = np.random.default_rng(seed).choice(np.flatnonzero(REFERENCE.parasite), len(parasite))
    features = REFERENCE.features[rows] + np.outer(~parasite, TELLTALE)
    return Examples(features.astype(np.float32), REFERENCE.first_scores[rows], parasite)


def every_second(count):
    return np.arange(count) % 2 == 0


@pytest.fixture
def box(tmp_path):
    with running(tmp_path, touring_camera(parasites_per_ul=40_000)) as box:
        yield box


def by_camera(box):
    slide = box.start(f"P-{box.station.slides.next_serial()}")
    return box.press_until(slide, lambda now: now["counts"]["parasite"] >= 10)


def two_pictures(seed):
    camera = touring_camera(seed=seed, parasites_per_ul=40_000)
    return {f"{number}.png": cv2.imencode(".png", camera.still())[1].tobytes() for number in range(2)}


def by_phone(box, phone="one"):
    slide = box.start(f"P-{box.station.slides.next_serial()}")
    photos = f"/slides/{slide['id']}/photos"
    for name, content in two_pictures(slide["id"]).items():
        box.client.put(f"/api{photos}/{name}?phone={phone}", data=content)
    box.post(f"{photos}/read?phone={phone}", 202, um_per_px=UM_PER_PX)
    return wait_for(lambda: not (report := box.get(f"{photos}?phone={phone}"))["reading"] and report)["slide"]


def by_import(box):
    data_dir, serial = box.database.path.parent, box.station.slides.next_serial()
    (folder := data_dir.parent / f"{data_dir.name}-study-{serial}" / f"P-{serial}").mkdir(parents=True)
    for name, content in two_pictures(serial).items():
        (folder / name).write_bytes(content)
    options = "--film", "thick", "--um-per-px", UM_PER_PX, "--data-dir", data_dir
    assert CliRunner().invoke(main, list(map(str, ["import", folder.parent, *options]))).exit_code == 0
    return box.get(f"/examinations/{serial}")["slides"][0]


def read_and_sign(box, read=by_camera, *, no="rejected", yes="confirmed", manner="one-by-one", looking=False, **result):
    slide = read(box)
    suspects = box.suspects(slide)[:10]
    examples = planted(every_second(10), slide["id"])
    for suspect, features, first, parasite in zip(suspects, *vars(examples).values(), strict=True):
        with box.database.write() as connection:
            values = float(first), features.astype("<f2").tobytes(), suspect
            connection.execute("UPDATE looks SET first_score = ?, features = ? WHERE suspect_id = ?", values)
        if looking:
            box.client.get(f"/api/suspects/{suspect}.jpg")
        box.decide([suspect], yes if parasite else no, manner=manner)
    despite = ["suspects-undecided", "parasites-confirmed"]
    return box.sign(
        slide, despite=despite, **result or {"outcome": "positive", "species": ["falciparum"], "method": "eye"}
    )


def in_use(box):
    response = box.client.get("/api/models/thick.zip")
    assert response.status_code == 200
    return unpack(response.data).sha256


def test_a_telltale_is_learnt_and_parasites_keep_their_scores():
    later = planted(every_second(60), 2)
    candidate = learn(SECOND, THRESHOLD, planted(np.arange(100) < 20, 1), later, SECOND.head)
    assert candidate.failing is None
    assert candidate.rank > candidate.rank_unlearnt + 0.1
    was, now = (REFERENCE.logits(SECOND, head)[REFERENCE.parasite] for head in (SECOND.head, candidate.head))
    for least in (logit(THRESHOLD), *np.quantile(was, [0.25, 0.5, 0.75])):
        assert -0.02 <= np.mean(now >= least) - np.mean(was >= least) <= 0.15


def test_a_head_that_ranks_later_slides_worse_is_not_used():
    earlier, later = planted(every_second(60), 1), planted(every_second(30), 2)
    contrary = Examples(later.features, later.first_scores, ~later.parasite)
    assert learn(SECOND, THRESHOLD, earlier, contrary, SECOND.head).failing is Failing.RANKS_WORSE


def test_a_reader_who_inverts_every_answer_teaches_nothing():
    def inverted(seed, count):
        rows = np.random.default_rng(seed).choice(len(REFERENCE.parasite), count)
        return Examples(REFERENCE.features[rows], REFERENCE.first_scores[rows], ~REFERENCE.parasite[rows])

    tries = [learn(SECOND, THRESHOLD, inverted(seed, 20), inverted(seed + 9, 60), SECOND.head) for seed in range(6)]
    assert any(each.rank_unlearnt < each.rank < 0.5 for each in tries)
    assert {each.failing for each in tries} == {Failing.RANKS_WORSE}


def test_a_clinic_that_rejects_a_species_cannot_blind_the_box_to_it():
    species = sorted(set(ROWS["species"]) - {b""})[-1]
    rows = np.tile(np.flatnonzero(REFERENCE.parasite), 4)
    examples = Examples(REFERENCE.features[rows], REFERENCE.first_scores[rows], ROWS["species"][rows] != species)
    candidate = learn(SECOND, THRESHOLD, examples, examples, SECOND.head)
    assert (candidate.rank > candidate.rank_in_use, candidate.failing) == (True, Failing.FORGETS)


def test_what_is_learnt_serves_new_slides_and_outlasts_a_restart_retention_and_a_restore(tmp_path):
    with running(tmp_path / "box", touring_camera(parasites_per_ul=40_000)) as box:
        box.press(parked := box.start("parked"))
        read_and_sign(box)
        assert in_use(box) == SHIPPED.sha256
        while give_up_pictures(box.database, box.pictures, 99):
            pass
        read_and_sign(box)
        learnt = in_use(box)
        assert learnt != SHIPPED.sha256
        assert "Slides learnt from: 1. Decisions: 10." in box.client.get(MODELS).text
        box.press(begun := box.start("begun"))
        signed = read_and_sign(box, outcome="positive", species=["falciparum"], count_pending=True)
        assert signed["results"][0]["models"] == {"thick": learnt}
        assert learnt[:12] in box.client.get(f"/reports/{signed['serial']}").text
        latest, backup = in_use(box), box.client.post("/administration/backup/download?pictures=few").data
        assert latest != learnt

    for folder in ("box", "spare"):
        with running(tmp_path / folder) as box:
            if folder == "spare":
                restore(Visitor(box), backup)
            assert in_use(box) == latest
            for slide, model in ((parked, SHIPPED.sha256), (begun, learnt)):
                box.post(f"/examinations/{slide['serial']}/slides", film="thick")
                box.post(f"/slides/{slide['id']}/identify")
                assert box.press(slide)["slide"]["bundle_sha256"] == model


def test_the_box_scores_as_the_bundle_that_it_gives_out(box):
    read_and_sign(box), read_and_sign(box)
    exported = box.client.get("/api/models/thick.zip").data
    slide = box.start("next")
    box.press(slide)
    assert slide["bundle_sha256"] == hashlib.sha256(exported).hexdigest()
    second = SECOND.with_head(unpack(exported).parts[HEAD_FILE])
    with box.database.read() as connection:
        score, first, features = connection.execute(
            "SELECT score, first_score, features FROM suspects JOIN looks ON suspect_id = id ORDER BY id DESC"
        ).fetchone()
    seen = Examples(np.frombuffer(features, "<f2")[None].astype(np.float32), np.array([first]), np.array([True]))
    assert seen.logits(second, second.head)[0] == pytest.approx(logit(score), abs=0.02)


@pytest.mark.parametrize(
    "how",
    [
        {"manner": "bulk"},
        {"no": "unsure"},
        {"yes": "rejected", "outcome": "negative", "method": "eye"},
        {"outcome": "invalid", "reason": "Broken"},
    ],
    ids=str,
)
def test_these_teach_nothing(box, how):
    read_and_sign(box, **how), read_and_sign(box, **how)
    assert in_use(box) == SHIPPED.sha256


def test_a_bulk_decision_on_pictures_that_were_shown_teaches(box):
    for _ in range(2):
        read_and_sign(box, manner="bulk", looking=True)
    assert in_use(box) != SHIPPED.sha256


def test_simulated_slides_teach_nothing(box):
    read_and_sign(box)
    with box.database.write() as connection:
        connection.execute("UPDATE examinations SET simulated = 1")
    read_and_sign(box)
    assert in_use(box) == SHIPPED.sha256


def test_an_administrator_switches_it_off_and_undoes_it(box):
    read_and_sign(box), read_and_sign(box)
    first = in_use(box)
    read_and_sign(box)
    second = in_use(box)
    box.client.post(f"{MODELS}/thick/learning/off")
    assert in_use(box) == box.start("off")["bundle_sha256"] == SHIPPED.sha256
    box.client.post(f"{MODELS}/thick/learning/on")
    assert in_use(box) == second != first
    for _ in range(2):
        box.client.post(f"{MODELS}/thick/unlearn", data={"in_use": second})
        assert in_use(box) == first
    box.client.post(f"{MODELS}/thick/unlearn", data={"in_use": first})
    assert in_use(box) == SHIPPED.sha256


def test_after_a_new_set_up_it_proves_itself_again(tmp_path):
    with running(tmp_path, touring_camera(parasites_per_ul=40_000)) as box:
        read_and_sign(box), read_and_sign(box)
        assert in_use(box) != SHIPPED.sha256
    with running(tmp_path, touring_camera(parasites_per_ul=40_000), um_per_px=0.161) as box:
        assert in_use(box) == SHIPPED.sha256
        assert box.station.learning.state(Film.THICK).sources[0].checked_on == 0
        read_and_sign(box)
        assert box.station.learning.state(Film.THICK, 30).sources[0].in_use.slides == 2


def test_another_bundle_learns_from_the_pictures_of_earlier_decisions(box, tmp_path):
    read_and_sign(box)
    with box.station.paused():
        (tmp_path / "models" / "thick-0001.zip").write_bytes(shipped_path(Film.THICK).read_bytes() + b"\0")
    state = box.station.learning.state(Film.THICK, 30)
    assert (state.parasites, state.look_alikes) == (5, 5)


def test_the_limit_is_said_to_be_unchecked_until_thirty_own_parasites(box):
    def says_so():
        slide = box.start(f"P-{box.station.slides.next_serial()}")
        said = "not yet checked" in box.get("/bench")["display"]["texts"]["unchecked"]
        assert slide["limit_checked"] is not said
        return said

    for _ in range(2):
        assert says_so()
        slide = box.slide
        box.press_until(slide, lambda now: now["counts"]["parasite"] >= 24)
        box.decide(box.suspects(slide)[:1], "confirmed")
        for suspect in box.suspects(slide, "sample"):
            box.decide([suspect], "confirmed")
        box.sign(slide, outcome="positive", species=["falciparum"], method="eye")
    assert not says_so()


@pytest.mark.parametrize(("read", "title"), [(by_phone, "The phone of examination 2"), (by_import, "Imported folders")])
def test_photos_and_imports_teach_their_own_source_alone(box, read, title):
    read_and_sign(box, read)
    read_and_sign(box, read)
    learnt = in_use(box)
    assert learnt != SHIPPED.sha256
    assert read(box)["bundle_sha256"] == learnt
    assert by_phone(box, "another")["bundle_sha256"] == by_camera(box)["bundle_sha256"] == SHIPPED.sha256
    camera, other = box.station.learning.state(Film.THICK).sources
    assert (camera.checked_on, other.checked_on > 0, title in box.client.get(MODELS).text) == (0, True, True)

    read_and_sign(box)
    assert in_use(box) == by_camera(box)["bundle_sha256"] != learnt
    assert unpack(box.client.get(f"/api/models/thick.zip?sha256={learnt}").data).sha256 == learnt
    box.client.post(f"{MODELS}/thick/unlearn", data={"in_use": learnt})
    assert box.client.get(f"/api/models/thick.zip?sha256={learnt}").status_code == 404


def as_control(code):
    def read(box):
        slide = box.start(code, purpose="control")
        return box.press_until(slide, lambda now: now["counts"]["parasite"] >= 10)

    return read


def counts(box):
    state = box.station.learning.state(Film.THICK, patience_s=30)
    return state.parasites, state.look_alikes, any(source.checked_on for source in state.sources)


def test_a_rounds_slide_shows_in_no_count_until_the_round_is_closed(box):
    sheet = io.BytesIO(b"Slide,Result\nR-1,Positive\n"), "panel.csv"
    box.client.post("/administration/rounds", data={"name": "March", "sheet": sheet})
    read_and_sign(box, as_control("R-1"))
    assert (counts(box), box.start("P-2")["checked_on"]) == ((0, 0, False), 0)
    box.client.post("/administration/rounds/1/close")
    assert counts(box) == (5, 5, True)


def test_a_control_slide_shows_in_no_count_until_every_reader_has_read_it(box):
    add_account(box.database, "Kofi")
    add_account(box.database, "Ama", administrator=True)
    box.client.post("/administration/controls", data={"code": "QC-1", "outcome": "positive"})
    read_and_sign(box, as_control("QC-1"))
    assert (counts(box), box.start("P-2")["checked_on"]) == ((0, 0, False), 0)
    enter(box.database, "QC-1", positive(reader="Kofi"), purpose=Purpose.CONTROL)
    box.station.learning.wake()
    assert counts(box) == (5, 5, True)


def test_a_control_slide_teaches_once_however_its_code_is_typed(box):
    add_account(box.database, "Kofi")
    for code in ("WEEK-1", "week 01"):
        read_and_sign(box, as_control(code))
        assert counts(box) == (5, 5, True)
