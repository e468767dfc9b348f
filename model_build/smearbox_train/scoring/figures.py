"""Accuracy figures from judged fields."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from smearbox.exam.terms import Label, LifeStage
from smearbox.vision.trial import REVIEW_FALSE_PER_MM2
from smearbox_train.scoring.outcomes import JudgedField


@dataclass(frozen=True)
class Ranking:
    """One class's detections from the best down, of which `right` found one of the `labelled` objects."""

    scores: NDArray[np.float64]
    right: NDArray[np.bool_]
    labelled: int
    film_mm2: float

    @classmethod
    def of(cls, outcomes: Sequence[JudgedField], label: Label, stage: LifeStage | None = None) -> Self:
        finds = [
            (found.score, mark is not None and stage in (None, mark.stage))
            for outcome in outcomes
            for found, mark in outcome.of(label)
            if stage in (None, found.stage)
        ]
        scores, right = np.array(finds, float).reshape(-1, 2).T
        # Among equal scores the wrong ones go first, so that a tie earns nothing.
        order = np.lexsort((right, -scores))
        labelled = sum(stage in (None, mark.stage) for outcome in outcomes for mark in outcome.marks(label))
        return cls(scores[order], right[order] > 0, labelled, sum(outcome.film_mm2 for outcome in outcomes))

    @property
    def recall(self) -> NDArray[np.float64]:
        return np.asarray(self.right.cumsum() / max(self.labelled, 1))

    @property
    def precision(self) -> NDArray[np.float64]:
        return np.asarray(self.right.cumsum() / np.arange(1, len(self.right) + 1))

    @property
    def false_per_mm2(self) -> NDArray[np.float64]:
        return np.asarray((~self.right).cumsum() / self.film_mm2)

    @property
    def average_precision(self) -> float:
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return float(envelope[self.right].sum() / max(self.labelled, 1))

    def recall_within(self, false_per_mm2: float) -> float:
        return float(self.recall[self.false_per_mm2 <= false_per_mm2].max(initial=0))

    def counts_from(self, score: float) -> tuple[int, int]:
        """How many detections of at least `score` are right, and how many wrong."""
        kept = self.right[self.scores >= score]
        return int(kept.sum()), int((~kept).sum())


def fully_labelled(outcomes: Sequence[JudgedField], label: Label) -> list[JudgedField]:
    return [outcome for outcome in outcomes if outcome.field.knows_all(label)]


def headline(outcomes: Sequence[JudgedField]) -> dict[str, float]:
    """The figures that need no threshold, as far as the labels allow them."""
    figures = {}
    for label in Label:
        complete = fully_labelled(outcomes, label)
        if (ranking := Ranking.of(complete, label)).labelled:
            figures[f"{label} AP"] = ranking.average_precision
            if label is Label.PARASITE:
                figures["review recall"] = ranking.recall_within(REVIEW_FALSE_PER_MM2)
                staged = any(found.stage for outcome in complete for found, _ in outcome.finds)
                by_stage = [r for stage in LifeStage if staged and (r := Ranking.of(complete, label, stage)).labelled]
                if by_stage:
                    figures["stage AP"] = float(np.mean([ranking.average_precision for ranking in by_stage]))
    clean = [outcome for outcome in outcomes if outcome.field.uninfected]
    if clean and "parasite AP" not in figures and (ranking := Ranking.of(outcomes, Label.PARASITE)).labelled:
        false = Ranking.of(clean, Label.PARASITE).scores
        floor = false[len(clean)] if len(false) > len(clean) else 0
        figures["recall at 1 false per uninfected field"] = ranking.counts_from(floor + 1e-9)[0] / ranking.labelled
    return figures


def at_thresholds(outcomes: Sequence[JudgedField], thresholds: dict[Label, float]) -> dict[str, float]:
    """The figures for what the box would count."""
    figures = {}
    for label, threshold in thresholds.items():
        if (ranking := Ranking.of(outcomes, label)).labelled:
            figures[f"{label} recall"] = ranking.counts_from(threshold)[0] / ranking.labelled
        if (ranking := Ranking.of(complete := fully_labelled(outcomes, label), label)).labelled:
            right, wrong = ranking.counts_from(threshold)
            figures[f"{label} precision"] = right / max(right + wrong, 1)
            errors = [abs(counted - labelled) for labelled, counted in counts(complete, label, threshold)]
            figures[f"{label} count error per field"] = float(np.mean(errors))
    if clean := [outcome for outcome in outcomes if outcome.field.uninfected]:
        _, wrong = Ranking.of(clean, Label.PARASITE).counts_from(thresholds[Label.PARASITE])
        figures["false suspects per uninfected field"] = wrong / len(clean)
        figures["false suspects per mm2 of uninfected film"] = wrong / sum(outcome.film_mm2 for outcome in clean)
    return figures


def counts(outcomes: Sequence[JudgedField], label: Label, threshold: float) -> list[tuple[int, int]]:
    """For each field, how many objects are labelled and how many counted."""
    return [(len(o.marks(label)), sum(found.score >= threshold for found, _ in o.of(label))) for o in outcomes]


def with_intervals(
    outcomes: Sequence[JudgedField], thresholds: dict[Label, float], resamples: int = 200
) -> dict[str, tuple[float, float, float]]:
    """Each figure with its 95% bootstrap interval. Whole groups are drawn, since a slide's fields are alike."""
    by_group = defaultdict(list)
    for outcome in outcomes:
        by_group[outcome.field.group].append(outcome)
    groups, rng = list(by_group.values()), np.random.default_rng(0)
    drawn = defaultdict(list)
    for _ in range(resamples):
        sample = [outcome for index in rng.integers(len(groups), size=len(groups)) for outcome in groups[index]]
        for name, value in (headline(sample) | at_thresholds(sample, thresholds)).items():
            drawn[name].append(value)
    return {
        name: (value, float(np.percentile(drawn[name], 2.5)), float(np.percentile(drawn[name], 97.5)))
        for name, value in (headline(outcomes) | at_thresholds(outcomes, thresholds)).items()
    }
