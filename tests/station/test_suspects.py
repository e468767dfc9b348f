"""What the second look's final scores make of a field's proposals."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from smearbox.exam.terms import Film, Label
from smearbox.hardware.fakes import FakeCamera
from smearbox.hardware.feedback import Signal
from smearbox.reading.ledger import Ledger
from smearbox.reading.slide import SlideReader
from smearbox.simulation.camera import Tour
from smearbox.vision.bundle import load_bundle, shipped_path
from smearbox.vision.calibration import Calibration
from smearbox.vision.detector import Detector
from stations import SHORT, UM_PER_PX, running, touring_camera, wait_for


def rescore(monkeypatch, final_score):
    """Give every proposal the final score of this function of its first. Returns the proposals, as they come."""
    decide, proposals = Detector.decide, []

    def rescored(self, view, found, least):
        judged = decide(self, view, found, {**least, Label.PARASITE: 0})
        proposals.extend(each for each in judged if each.look)
        judged = [replace(each, score=final_score(each.look.first_score)) if each.look else each for each in judged]
        return sorted((each for each in judged if each.score >= least[each.label]), key=lambda each: -each.score)

    monkeypatch.setattr(Detector, "decide", rescored)
    return proposals


def infected():
    return touring_camera(parasites_per_ul=20_000)


def count(box, table):
    with box.database.read() as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_the_daemon_counts_each_suspect_once_and_keeps_its_look(tmp_path):
    camera = infected()
    pictures = []
    for step, blur in ((0, 0.9), (0, 0), (40, 0), (40, 0), (90, 0)):
        camera.x_um += step
        pictures.append(cv2.GaussianBlur(camera.picture(), (0, 0), blur) if blur else camera.picture())
    detector = Detector(load_bundle(shipped_path(Film.THICK)))
    reader = SlideReader(detector, Calibration(um_per_px=UM_PER_PX))
    ledger, new_suspects = Ledger(Film.THICK, detector.bundle.card.performance), []
    for picture in pictures:
        if (reading := reader.press(picture)).used:
            reader.commit(reading)
            ledger.add_reading(reading)
        new_suspects.append(sum(seen.counted and seen.detection.label is Label.PARASITE for seen in reading.sightings))

    with running(tmp_path, FakeCamera(pictures)) as box:
        slide = box.start()
        answers = [box.press(slide) for _ in pictures]
        scores = [each["score"] for each in box.get(f"/slides/{slide['id']}/suspects?count=999")["best"]]
        assert count(box, "looks") == count(box, "suspects")
    assert [answer["last"]["suspects"] for answer in answers] == new_suspects
    assert scores == pytest.approx([suspect.score for suspect in ledger.tally().suspects])
    assert len(scores) > 5


def test_rejected_proposals_leave_no_picture_and_no_signal_in_a_sweep(tmp_path, monkeypatch):
    rescore(monkeypatch, lambda first: 0.01)
    with running(tmp_path, infected(), settings={"thresholds": SHORT}) as box:
        slide = box.start()
        box.camera.tour = Tour.SWEEP
        box.post(f"/slides/{slide['id']}/sweep", on=True)
        wait_for(lambda: not box.slide["sweeping"])
        assert box.get(f"/slides/{slide['id']}")["finding"] == "none-seen"
        assert (list(box.pictures.names()), count(box, "looks"), Signal.SUSPECT in box.signals) == ([], 0, False)


@pytest.mark.parametrize("score", [0.01, 1.0])
def test_the_live_view_and_the_signal_follow_the_final_score(tmp_path, monkeypatch, score):
    def has_red_box():
        while not (jpeg := box.client.get("/api/live.jpg").data):
            pass
        blue, green, red = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).astype(int).T
        return ((red - blue > 110) & (red - green > 110)).sum() > 30

    looks = rescore(monkeypatch, lambda first: score)
    with running(tmp_path, infected()) as box:
        box.camera.tour = None
        slide = box.start()
        if score == 1:
            wait_for(has_red_box)
        else:
            wait_for(lambda: pytest.fail("a rejected proposal is boxed") if has_red_box() else len(looks) > 60)
        box.post(f"/slides/{slide['id']}/sweep", on=True)
        wait_for(lambda: box.slide["fields"])
        assert bool({Signal.SUSPECT, Signal.ENOUGH} & set(box.signals)) == (score == 1)


def test_a_mark_keeps_what_the_model_made_of_its_place(tmp_path):
    with running(tmp_path, touring_camera(parasites_per_ul=0)) as box:
        field = box.press(box.start())["last"]["field"]
        marked = box.post(f"/fields/{field}/marks", x=0.01, y=0.99)["id"]
        with box.database.read() as connection:
            score, features = connection.execute(
                "SELECT missed_score, features FROM suspects JOIN looks ON suspect_id = id WHERE id = ?", (marked,)
            ).fetchone()
    assert 0 <= score < 0.5
    assert np.frombuffer(features, "<f2").any()


@pytest.mark.parametrize("review_size", [1, 24])
def test_near_misses_fill_a_thin_films_review_and_count_only_once_confirmed(tmp_path, monkeypatch, review_size):
    proposals = rescore(monkeypatch, lambda first: 0.1 + first / 100)
    settings = {"thresholds": replace(SHORT, review_size=review_size)}
    with running(tmp_path, touring_camera(Film.THIN, parasites_per_ul=300_000), settings=settings) as box:
        slide = box.start(film="thin")
        pressed = box.press(slide)
        assert len(proposals) > 1
        best = sorted((each.look.first_score for each in proposals), reverse=True)
        assert count(box, "suspects") == sum(score >= best[:review_size][-1] for score in best)
        assert (pressed["slide"]["counts"]["parasite"], pressed["last"]["suspects"]) == (0, 0)
        offered = box.get(f"/slides/{slide['id']}/suspects")["best"]
        assert {each["near_miss"] for each in offered} == {True}
        assert box.client.get(f"/slides/{slide['id']}/review").text.count("Near misses: the box did not count") == 1
        box.decide([offered[0]["id"]], "confirmed")
        assert (box.slide["finding"], box.slide["confirmed"], box.slide["counts"]["parasite"]) == ("positive", 1, 0)
