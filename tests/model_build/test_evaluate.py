import json
import re

import pytest

from smearbox.exam.terms import Film, Label, LifeStage
from smearbox.vision.bundle import load_bundle, shipped_path
from smearbox.vision.detection import Detection
from smearbox.vision.matching import Mark
from smearbox_train.datasets.fields import LabelledField
from smearbox_train.scoring.figures import at_thresholds, headline, with_intervals
from smearbox_train.scoring.outcomes import judge
from smearbox_train.scoring.papers import paper_metrics
from smearbox_train.scoring.thresholds import cell_figures, choose_threshold


def box(place):
    return place * 100.0, 0.0, 20.0, 20.0


def outcome(marks, scores, *, group="a", complete=(Label.PARASITE,)):
    """`scores` holds each detection's score by its place."""
    field = LabelledField("field.png", (1000, 100), 0.2, group, tuple(marks), frozenset(complete))
    return judge(field, Film.THICK, 0.01, [Detection(Label.PARASITE, s, box(place)) for place, s in scores.items()])


MARKS = [Mark(Label.PARASITE, box(0)), Mark(Label.PARASITE, box(1)), Mark(Label.PARASITE, box(2))]


def test_a_worked_example():
    # Right, wrong, right, and one missed.
    outcomes = [outcome(MARKS, {0: 0.9, 7: 0.8, 1: 0.7})]
    assert headline(outcomes) == pytest.approx({"parasite AP": (1 + 2 / 3) / 3, "review recall": 1 / 3})
    assert at_thresholds(outcomes, {Label.PARASITE: 0.75}) == pytest.approx(
        {"parasite recall": 1 / 3, "parasite precision": 1 / 2, "parasite count error per field": 1}
    )
    assert paper_metrics(outcomes)["11-point AP at IoU 0.3"] == pytest.approx((4 + 3 * 2 / 3) / 11)


def test_a_find_on_an_unsure_mark_is_neither_right_nor_wrong():
    marks = [MARKS[0], Mark(Label.PARASITE, box(5), LifeStage.RING, unsure=True)]
    assert headline([outcome(marks, {5: 0.9, 0: 0.5})])["parasite AP"] == 1


def test_partly_labelled_fields_give_recall_and_no_precision():
    outcomes = [outcome(MARKS, {0: 0.9, 7: 0.8}, complete=())]
    assert headline(outcomes) | at_thresholds(outcomes, {Label.PARASITE: 0.5}) == {"parasite recall": 1 / 3}


def test_a_recipes_least_recall_lowers_the_threshold_as_far_as_it_needs():
    outcomes = [outcome(MARKS, {0: 0.9, 1: 0.8, 2: 0.3} | dict.fromkeys(range(3, 10), 0.5))]
    assert [choose_threshold(outcomes, Label.PARASITE, share) for share in (0, 0.6, 0.9)] == [0.51, 0.51, 0.3]


def test_unlabelled_cells_at_the_edge_do_not_count_against_precision():
    labelled, cut, invented = (100, 30, 40, 40), (-15, 30, 40, 40), (300, 30, 40, 40)
    field = LabelledField("field.png", (1000, 100), 0.2, "a", (Mark(Label.RBC, labelled),), frozenset([Label.RBC]))

    def precision(*boxes):
        found = judge(field, Film.THIN, 0.01, [Detection(Label.RBC, 0.9, place) for place in boxes])
        return cell_figures([found], Label.RBC, 0.5)[1]

    assert precision(labelled, cut) == 1
    assert precision(labelled, invented) < 1


def test_intervals_draw_whole_groups():
    def recall_interval(groups):
        outcomes = [outcome(MARKS[:1], {0: 0.9} if i < 10 else {}, group=group) for i, group in enumerate(groups)]
        return with_intervals(outcomes, {Label.PARASITE: 0.5})["parasite recall"]

    assert recall_interval("a" * 10 + "b" * 10) == (0.5, 0, 1)
    _, low, high = recall_interval("abcdefghijklmnopqrst")
    assert 0.2 < low < 0.5 < high < 0.8


def test_evaluate_writes_a_report_and_sets_a_bundle_on_the_fields(run, data, tmp_path):
    labels, report, calibrated = data / "thin" / "val.json", tmp_path / "report", tmp_path / "new.zip"
    run("evaluate", "thin", labels, "--report", report, "--calibrate", calibrated)

    page = (report / "report.md").read_text()
    assert float(re.search(r"\| rbc AP \| ([\d.]+)", page)[1]) > 0.7
    assert "mAP at IoU 0.5" in page
    assert [(report / name).stat().st_size > 5000 for name in re.findall(r"]\((.+?)\)", page)] == [True, True]
    parasites = [a for a in json.loads(labels.read_text())["annotations"] if a["category_id"] == 0]
    assert load_bundle(calibrated).card.performance.parasites == len(parasites)


def test_evaluate_refuses_the_other_film(run, data, tmp_path):
    labels = data / "thin" / "val.json"
    assert "holds thin films" in run("evaluate", shipped_path(Film.THICK), labels, "--report", tmp_path, status=1)


def test_poor_optics_lower_a_models_figures_by_the_same_each_time(run, shared_data, tmp_path):
    def said(*options):
        return run("evaluate", "thick", shared_data / "thick/four-species/val.json", "--report", tmp_path, *options)

    def recall(text):
        return float(re.search(r"\| parasite recall \| ([\d.]+)", text)[1])

    poor = said("--poor-optics")
    assert poor == said("--poor-optics")
    assert recall(poor) < recall(said())
