"""All that the rules say of one film, and of the examination that holds a patient's films."""

from collections.abc import Iterable
from dataclasses import dataclass

from smearbox.exam.advice import Advice, Step, advise
from smearbox.exam.density import Density, corrected_density, suspects_for_density
from smearbox.exam.film_quality import FilmQuality, film_quality, latest_faults
from smearbox.exam.film_signs import FilmFault
from smearbox.exam.findings import Finding, finding, needs_review, rules_out_asexual
from smearbox.exam.limit import detection_limit_per_ul
from smearbox.exam.own_check import PARASITES_TO_CHECK
from smearbox.exam.plan import suspects_to_review
from smearbox.exam.species import unlike_falciparum
from smearbox.exam.tally import Suspect, Tally
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film, LifeStage
from smearbox.exam.thresholds import DEFAULTS, Thresholds


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """`best` are the suspects that the search rests on, and `sample` those that a positive's density does.

    `stages` are confirmed ones. `checked_on` of the clinic's own parasites have checked the sensitivity.
    `film_quality` is that of the whole film, and `latest_faults` are those of the last few fields.
    """

    film: Film
    finding: Finding
    advice: Advice
    density: Density | None
    detection_limit_per_ul: float | None
    area_mm2: float
    cells: int
    suspects: int
    confirmed: int
    gametocytes: int
    stages: tuple[LifeStage, ...]
    best: tuple[Suspect, ...]
    sample: tuple[Suspect, ...]
    check_by_eye: bool
    unlike_falciparum: bool
    needs_review: bool
    rules_out_asexual: bool
    checked_on: int
    film_quality: FilmQuality | None
    latest_faults: tuple[FilmFault, ...]

    @property
    def limit_checked(self) -> bool:
        return self.checked_on >= PARASITES_TO_CHECK

    @property
    def wanted(self) -> tuple[Suspect, ...]:
        """What the box wants reviewed now."""
        return self.sample if self.advice.step is Step.REVIEW_SAMPLE else self.best

    @property
    def final_density(self) -> Density | None:
        """The density, once its count and its sample are finished."""
        return None if self.density is None or self.density.provisional else self.density

    @property
    def standard_fields(self) -> float:
        return self.area_mm2 / STANDARD_FIELD_MM2

    @property
    def progress(self) -> float:
        return self.advice.progress

    @property
    def enough(self) -> bool:
        """No more film is needed."""
        return self.progress >= 1


@dataclass(frozen=True)
class Conclusion:
    finding: Finding
    density: Density | None = None
    detection_limit_per_ul: float | None = None


def assess(tally: Tally, thresholds: Thresholds = DEFAULTS) -> Assessment:
    stages = [suspect.stage for suspect in tally.confirmed]
    reviewed = suspects_to_review(tally, thresholds)
    return Assessment(
        film=tally.film,
        finding=finding(tally, thresholds),
        advice=advise(tally, thresholds),
        density=corrected_density(tally, thresholds),
        detection_limit_per_ul=None if tally.asexual else detection_limit_per_ul(tally, thresholds, reviewed),
        area_mm2=tally.area_mm2,
        cells=tally.cells,
        suspects=len(tally.suspects),
        confirmed=len(tally.confirmed),
        gametocytes=stages.count(LifeStage.GAMETOCYTE),
        stages=tuple(stage for stage in LifeStage if stage in stages),
        best=tally.best(reviewed),
        sample=suspects_for_density(tally, thresholds) if tally.asexual else (),
        check_by_eye=0 < len(tally.confirmed) <= thresholds.few_confirmed,
        unlike_falciparum=unlike_falciparum(tally.asexual),
        needs_review=needs_review(tally, thresholds),
        checked_on=len(tally.own_scores),
        film_quality=film_quality(tally),
        latest_faults=latest_faults(tally),
        rules_out_asexual=rules_out_asexual(tally, thresholds),
    )


def conclude(assessments: Iterable[Assessment]) -> Conclusion:
    """The films of one patient together. Either can make a positive, and only the thick film a negative."""
    films = list(assessments)
    found = {film.finding for film in films}
    overall = next((finding for finding in Finding if finding in found), Finding.INCOMPLETE)
    # A finished count before an unfinished one, then the thick film unless it is crowded.
    density = min(
        (film.density for film in films if film.density),
        key=lambda density: (density.provisional, density.at_least, density.film is Film.THIN),
        default=None,
    )
    limits = [film.detection_limit_per_ul for film in films if film.finding is overall is Finding.NONE_SEEN]
    return Conclusion(overall, density, limits[0] if limits else None)
