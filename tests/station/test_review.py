"""Decisions about stored suspects, whose scores and stages are the test's own."""

import sqlite3
from contextlib import closing

import pytest

from registers import enter, store_field
from smearbox.exam.terms import Film
from smearbox.exam.thresholds import Thresholds
from smearbox.records.database import migrate, schema_scripts
from smearbox.records.reviewed import confirmed_crops
from stations import running, touring_camera

SLIDE = {"id": 1, "serial": 1}


@pytest.fixture
def box(tmp_path):
    with running(tmp_path, settings={"thresholds": Thresholds(sample_size=2)}) as box:
        serial = enter(box.database, "P-1")
        store_field(box.database, box.pictures, serial, *[{"stage_hint": "gametocyte"}] * 4, film=Film.THIN)
        yield box


def stored(box, key):
    return [suspect[key] for suspect in box.get("/fields/1")["suspects"]]


@pytest.mark.parametrize(("confirmed", "finding"), [([], "incomplete"), ([1], "positive")])
def test_the_box_gets_no_credit_for_parasites_that_only_the_reader_found(box, confirmed, finding):
    box.decide(confirmed, "confirmed")
    box.post("/fields/1/marks", x=0.9, y=0.9)
    signed = box.sign(SLIDE, outcome="positive", species=["falciparum"], count_pending=True)
    assert signed["results"][0]["box_finding"] == finding


def test_the_models_stage_leaves_no_parasite_out_and_a_persons_does(box):
    box.decide([1, 2, 3, 4], "confirmed")
    assert (stored(box, "stage"), stored(box, "stage_hint")) == ([None] * 4, ["gametocyte"] * 4)
    with_hints = box.get("/slides/1")["density"]
    with box.database.write() as connection:
        connection.execute("UPDATE suspects SET stage_hint = NULL")
    assert box.get("/slides/1")["density"] == with_hints
    box.post("/suspects/1/stage", stage="gametocyte")
    assert box.get("/slides/1")["density"]["per_ul"] < with_hints["per_ul"]


def test_a_press_stores_the_models_stage_as_a_hint(tmp_path):
    with running(tmp_path, touring_camera(Film.THIN, parasites_per_ul=500_000)) as box:
        slide = box.press_until(box.start(film="thin"), lambda now: now["counts"]["parasite"] >= 10)
        suspects = box.get(f"/slides/{slide['id']}/suspects")["best"]
    assert {suspect["stage"] for suspect in suspects} == {None}
    # The model offers a stage only where it is sure.
    assert "ring" in {suspect["stage_hint"] for suspect in suspects}


def test_each_decision_records_how_it_was_made_and_whether_it_was_in_the_sample(box):
    box.decide([1], "confirmed")
    box.decide([2], "rejected", manner="without-picture")
    box.decide([3, 4], "rejected", manner="one-by-one")
    assert stored(box, "manner") == ["one-by-one", "without-picture", "bulk", "bulk"]
    sample = box.suspects(SLIDE, "sample")
    assert len(sample) == 2
    assert stored(box, "in_sample") == [number in sample for number in (1, 2, 3, 4)]
    box.decide([1, 3], "rejected", was="confirmed")
    box.decide([4], "rejected", was="rejected")
    assert stored(box, "manner") == ["bulk", "without-picture", "bulk", "one-by-one"]


def test_a_suspect_whose_picture_is_gone_was_not_judged_on_it(box):
    with box.database.write() as connection:
        connection.execute("UPDATE fields SET picture = NULL")
    box.decide([1], "confirmed")
    assert stored(box, "manner")[0] == "without-picture"
    page = box.client.get("/slides/1/review?show=best").text
    # Each of the four is there small, and enlarged.
    assert (page.count("Picture not kept"), page.count("/api/suspects/")) == (8, 0)


def test_a_bulk_decision_is_undone_but_for_what_was_decided_since(box):
    box.decide([1], "unsure")
    first = box.decide([2, 3, 4], "confirmed")["bulk"]
    second = box.decide([1], "rejected", was="unsure", manner="bulk")["bulk"]
    box.decide([4], "rejected", was="confirmed")
    assert "2 suspects decided in one go: Parasite" in box.client.get("/slides/1/review").text
    for bulk in (first, first, second):
        box.post(f"/decisions/{bulk}/undo")
    assert stored(box, "verdict") == ["unsure", None, None, "rejected"]
    assert "in one go" not in box.client.get("/slides/1/review").text


def test_a_bulk_decision_that_a_result_rests_on_stays(box):
    bulk = box.decide([1, 2], "confirmed")["bulk"]
    box.sign(SLIDE, outcome="positive", species=["falciparum"], count_pending=True)
    assert box.post(f"/decisions/{bulk}/undo", 409)["code"] == "evidence"


def test_a_released_positive_keeps_a_parasite_and_the_pictures_that_it_was_released_with(box):
    box.decide([1, 2], "confirmed")
    box.sign(SLIDE, outcome="positive", species=["falciparum"], count_pending=True)
    box.decide([1], "rejected", was="confirmed")
    assert box.decide([2], "rejected", was="confirmed", status=409)["code"] == "evidence"
    assert stored(box, "verdict")[:2] == ["rejected", "confirmed"]
    assert len(confirmed_crops(box.database, box.pictures, 1, limit=6)) == 2


def test_naming_a_stage_confirms_the_suspect(box):
    box.post("/suspects/1/stage", stage="gametocyte")
    assert box.decide([1, 2, 3, 4], "rejected", status=409)["code"] == "changed"
    box.post("/suspects/2/stage", stage=None)
    assert stored(box, "verdict") == ["confirmed", None, None, None]


def test_a_stage_that_was_named_before_that_confirmed_it_is_not_lost():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        migrate(connection, schema_scripts()[:13])
        connection.executescript("""
            INSERT INTO examinations (patient_code, purpose, simulated, reader, open)
                VALUES ('P-1', 'diagnosis', 0, 'Ama', 1), ('P-2', 'diagnosis', 0, 'Ama', 0);
            INSERT INTO slides (examination_id, film, bundle_sha256, performance)
                SELECT id, 'thick', '', '' FROM examinations ORDER BY id;
            INSERT INTO fields (slide_id, area_mm2, cells, width, height, um_per_px, other_objects)
                SELECT id, 0, 0, 0, 0, 0, '[]' FROM slides ORDER BY id;
            INSERT INTO suspects (field_id, stage, verdict, score, x, y, width, height) VALUES
                (1, 'gametocyte', NULL, 1, 0, 0, 1, 1), (1, 'ring', 'rejected', 1, 0, 0, 1, 1),
                (1, NULL, NULL, 1, 0, 0, 1, 1), (2, 'ring', NULL, 1, 0, 0, 1, 1);
        """)
        migrate(connection)
        verdicts = [verdict for (verdict,) in connection.execute("SELECT verdict FROM suspects ORDER BY id")]
    assert verdicts == ["confirmed", "rejected", None, None]


def test_of_the_stages_of_schema_4_only_those_that_must_be_a_persons_stay_theirs():
    thick_of_0_1_0 = "92a57b8c6a5cfc27f60ea9be6ad031900adea3a92abb6f30923f62f24d28b24f"
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        migrate(connection, schema_scripts()[:4])
        connection.executescript(f"""
            INSERT INTO examinations (patient_code, purpose, simulated, reader) VALUES ('P-1', 'diagnosis', 0, 'Ama');
            INSERT INTO slides VALUES (1, 1, 'thin', 'any', '', 0), (2, 1, 'thick', '{thick_of_0_1_0}', '', 0);
            INSERT INTO fields (slide_id, area_mm2, cells, width, height, um_per_px, other_objects)
                SELECT id, 0, 0, 0, 0, 0, '[]' FROM slides ORDER BY id;
            INSERT INTO suspects (field_id, marked, stage, verdict, score, x, y, width, height) VALUES
                (1, 0, 'gametocyte', 'confirmed', 1, 0, 0, 1, 1),
                (1, 1, 'gametocyte', 'confirmed', 1, 0, 0, 1, 1),
                (2, 0, 'ring', 'unsure', 1, 0, 0, 1, 1);
            INSERT INTO results (examination_id, outcome, method, film, reader, signed_at)
                VALUES (1, 'positive', 'box', 'thin', 'Ama', '2026-03-09T08:30:00');
        """)
        migrate(connection)
        assert connection.execute("SELECT stage, stage_hint, evidence FROM suspects ORDER BY id").fetchall() == [
            (None, "gametocyte", 1),
            ("gametocyte", None, 1),
            ("ring", None, 0),
        ]
