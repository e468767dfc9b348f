"""A study's page."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from smearbox.exam.accuracy import Band, BlandAltman, Roc
from smearbox.exam.agreement import Comparison
from smearbox.exam.competence import FEWEST_SLIDES, Skill
from smearbox.reports.grades import SKILLS
from smearbox.reports.standalone import page_environment
from smearbox.reports.study.evaluation import Fate, Pairing, Study
from smearbox.reports.study.headings import Source, Test
from smearbox.reports.study.tables import row_numbers
from smearbox.reports.words import METHODS
from smearbox.translations import N_

MOST_LISTED = 200

FATES = {
    Fate.NO_CODE: N_("No code"),
    Fate.CONFLICTING: N_("Rows that contradict each other"),
    Fate.NO_REFERENCE: N_("No reference"),
    Fate.NO_RESULT: N_("No result"),
    Fate.NO_DECISION: N_("No decision"),
    Fate.COMPARED: N_("Slides compared"),
}
_DIFFERENCES = {
    "false-negative": N_("Missed"),
    "false-positive": N_("False positive"),
    Comparison.SPECIES_DIFFER: N_("Species differ"),
    Comparison.COUNTS_DIFFER: N_("Counts differ"),
}
_BANDS = {
    Band.LOW: N_("Under 200/µL"),
    Band.MIDDLE: N_("200 to 2,000/µL"),
    Band.HIGH: N_("Above 2,000/µL"),
    Band.UNKNOWN: N_("No density"),
}
# A plot's frame, in the units of its 300-wide picture.
_LEFT, _RIGHT, _TOP, _BOTTOM = 40, 285, 10, 170


@dataclass(frozen=True)
class Axes:
    """The values at the edges of a plot's frame."""

    left: float
    right: float
    bottom: float
    top: float

    def x(self, value: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (value - self.left) / (self.right - self.left), 1)

    def y(self, value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - self.bottom) / (self.top - self.bottom), 1)

    def places(self, points: Sequence[tuple[float, float]]) -> list[tuple[int, int]]:
        """Each place once, so that a large study makes no large page."""
        return list(dict.fromkeys((round(self.x(x)), round(self.y(y))) for x, y in points))


def study_page(study: Study, language: str) -> Iterator[str]:
    """The page, in pieces."""
    environment = page_environment(Path(__file__).with_name("templates"), language)
    return environment.get_template("study.html").generate(
        study=study,
        language=language,
        release=version("smearbox"),
        most=MOST_LISTED,
        fates=FATES,
        methods=METHODS,
        differences=_DIFFERENCES,
        bands=_BANDS,
        skills={skill: SKILLS[skill] for skill in Skill},
        fewest=FEWEST_SLIDES,
        title_of=lambda source: title_of(study, source),
        discordant=_discordant,
        left_out=_left_out,
        row_numbers=row_numbers,
        axes_of=_axes_of,
    )


def title_of(study: Study, source: Source) -> str | None:
    """What a source of results is called, where the box made the sheet. Any other goes by its heading."""
    if source.test is Test.ESTIMATE:
        return N_("Unreviewed estimate")
    if source.is_box_finding:
        return N_("Box alone")
    return N_("Box with its reader") if study.results.is_register and source.test is Test.UNNAMED else None


def _discordant(pairings: Sequence[Pairing]) -> list[tuple[int, list[str]]]:
    """The number of each slide that differs in any pairing, with each one's verdict. The gravest come first."""
    gravity = {name: rank for rank, name in enumerate(_DIFFERENCES)}
    found = []
    for at, verdicts in enumerate(zip(*(pairing.verdicts for pairing in pairings), strict=True)):
        if ranks := [gravity[each] for each in verdicts if each in gravity]:
            found.append((min(ranks), at, list(verdicts)))
    return [(at, verdicts) for _, at, verdicts in sorted(found)]


def _left_out(pairing: Pairing, fate: Fate) -> list[int]:
    return [at for at, outcome in enumerate(pairing.outcomes) if outcome.fate is fate]


def _axes_of(plot: BlandAltman | Roc) -> Axes:
    if isinstance(plot, Roc):
        return Axes(0, 1, 0, 1)
    means = [mean for mean, _ in plot.points]
    reach = math.ceil(max(1, -plot.bias.low, plot.bias.high, *(abs(difference) for _, difference in plot.points)))
    return Axes(math.floor(min(means)), math.floor(max(means)) + 1, -reach, reach)
