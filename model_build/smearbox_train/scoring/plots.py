"""The pictures of an evaluation report."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from smearbox.exam.terms import Label, LifeStage
from smearbox.vision.trial import REVIEW_FALSE_PER_MM2
from smearbox_train.datasets.fields import LabelledField, load_picture
from smearbox_train.scoring.figures import Ranking, counts, fully_labelled
from smearbox_train.scoring.outcomes import JudgedField
from smearbox_train.scoring.thresholds import rates

_WORST, _PER_ROW, _CROP_UM = 16, 8, 16


def plot_curves(outcomes: Sequence[JudgedField], thresholds: Mapping[Label, float], path: Path) -> None:
    figure = Figure((11, 8), layout="constrained")
    precision, sensitivity, count, stages = figure.subplots(2, 2).flat
    for label, threshold in thresholds.items():
        if (ranking := Ranking.of(complete := fully_labelled(outcomes, label), label)).labelled:
            precision.plot(ranking.recall, ranking.precision, label=label)
            count.scatter(*zip(*counts(complete, label, threshold), strict=True), alpha=0.4, label=label)
    precision.set(title="Precision against recall", xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    count.set(title="Counts in each field", xlabel="Labelled", ylabel="Counted", xscale="symlog", yscale="symlog")
    count.plot(*[(0, max(count.get_xlim()[1], 1))] * 2, color="grey", linewidth=0.5)
    for axes in (precision, count):
        if axes.get_legend_handles_labels()[0]:
            axes.legend()
    _plot_sensitivity(sensitivity, outcomes)
    _plot_stages(stages, outcomes, thresholds[Label.PARASITE])
    figure.savefig(path)


def plot_worst_errors(outcomes: Sequence[JudgedField], threshold: float, path: Path) -> None:
    """The strongest suspects without a mark, then the marked parasites that scored lowest."""
    false, missed = [], []
    for outcome in outcomes:
        finds = outcome.of(Label.PARASITE)
        false += [(d.score, outcome.field, d.centre) for d, mark in finds if mark is None and d.score >= threshold]
        scores = {mark: found.score for found, mark in finds}
        missed += [(scores.get(mark, 0), outcome.field, mark.centre) for mark in outcome.marks(Label.PARASITE)]
    sheets = {
        "Suspects without a label": sorted(false, key=lambda error: -error[0]),
        "Missed parasites": sorted((error for error in missed if error[0] < threshold), key=lambda error: error[0]),
    }
    figure = Figure((12, 7.6), layout="constrained")
    halves = figure.add_gridspec(2)
    for half, (title, errors) in enumerate(sheets.items()):
        part = figure.add_subfigure(halves[half])
        part.suptitle(title)
        for index, (score, field, centre) in enumerate(errors[:_WORST]):
            axes = part.add_subplot(_WORST // _PER_ROW, _PER_ROW, index + 1)
            _show_crop(axes, field, centre, f"{score:.2f} {field.path.name[-16:]}")
    figure.savefig(path)


def _show_crop(axes: Axes, field: LabelledField, centre: tuple[float, float], title: str) -> None:
    side = round(_CROP_UM / field.scale)
    axes.imshow(cv2.getRectSubPix(load_picture(field.path), (side, side), centre)[..., ::-1])
    axes.set_title(title, fontsize=7)
    axes.set_axis_off()


def _plot_sensitivity(axes: Axes, outcomes: Sequence[JudgedField]) -> None:
    marked, judged = rates(outcomes, Label.PARASITE)
    false_rates = [judged.counts_from(score)[1] / judged.film_mm2 for score in marked.scores[marked.right]]
    axes.step(false_rates, marked.recall[marked.right], where="post")
    axes.axvline(REVIEW_FALSE_PER_MM2, color="grey", linestyle="--", label="24 in 100 standard fields")
    axes.set(title="Sensitivity against false suspects", xlabel="False suspects per mm²", ylabel="Sensitivity")
    axes.set(xscale="symlog", xlim=(0, None), ylim=(0, 1.02))
    axes.legend()


def _plot_stages(axes: Axes, outcomes: Sequence[JudgedField], threshold: float) -> None:
    stages, table = list(LifeStage), np.zeros((len(LifeStage), len(LifeStage)), int)
    for outcome in outcomes:
        for found, mark in outcome.of(Label.PARASITE):
            if mark and mark.stage and found.stage and found.score >= threshold:
                table[stages.index(mark.stage), stages.index(found.stage)] += 1
    if not table.any():
        axes.set_axis_off()
        return
    axes.imshow(table, cmap="Blues", vmax=table.max() * 1.6)
    for (row, column), count in np.ndenumerate(table):
        axes.text(column, row, str(count), ha="center", va="center")
    axes.set(title="Stage confusion", xlabel="Called", ylabel="Labelled")
    axes.set_xticks(range(len(stages)), stages, rotation=30)
    axes.set_yticks(range(len(stages)), stages)
