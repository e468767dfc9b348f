"""Do the rules keep their promises? Examines simulated patients with the bundles' own error rates.

No pictures are drawn: counts and scores come straight from each bundle's card, and the reviewer is always right.
It tries WHO's thickness of film and the thin film's count, which morning.py's real fields do not reach.
Prints the tables of docs/measurements.md, and exits with 1 if a promise is broken.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import click
import numpy as np

from advised_reader import KnownFields, ReadFilm, read_as_advised
from promises import Promise, exit_by, promises_table
from smearbox.cli.markdown import markdown_table
from smearbox.exam.advice import Step
from smearbox.exam.assessment import Assessment, Conclusion, conclude
from smearbox.exam.findings import Finding
from smearbox.exam.performance import Performance
from smearbox.exam.tally import FieldCount, Suspect
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film
from smearbox.exam.thresholds import DEFAULTS
from smearbox.vision.bundle import load_bundle, shipped_path

DENSITIES_PER_UL = (0, 20, 50, 100, 200, 500, 2_000, 10_000, 50_000, 200_000)
WHITE_CELLS_PER_STANDARD_FIELD = (10, 20)
RED_CELLS_PER_STANDARD_FIELD = 250
LEAST_COVERAGE = 0.90
# From this density, a look is asked for within this much film.
EARLY_FROM_PER_UL, EARLY_STANDARD_FIELDS, LEAST_EARLY = 2_000, 10, 0.95
MOST_INTERRUPTED, MOST_VISITS = 0.05, 3
# Healthy slides with this many times the bundle's false suspects.
DIRT = (1, 2, 4, 8)


@dataclass(frozen=True)
class Patient:
    """A patient's blood. `slide` seeds the cells and the false suspects, of which `dirt` multiplies the rate."""

    slide: int
    per_ul: float
    white_cells_per_field: float
    dirt: float = 1


@dataclass(frozen=True)
class Examined:
    """A finished examination. `visits` has the standard fields of each film that were read before each review."""

    patient: Patient
    thick: Assessment
    conclusion: Conclusion
    decisions: int
    visits: tuple[int, ...]

    @property
    def interrupted(self) -> bool:
        """Whether a review came before the film of a negative examination was read."""
        return bool(self.visits) and self.visits[0] < DEFAULTS.negative_standard_fields

    @property
    def interval_holds(self) -> bool:
        density = self.conclusion.density
        return density is not None and density.low_per_ul <= self.patient.per_ul <= density.high_per_ul


def drawn_fields(film: Film, performance: Performance, patient: Patient, rng: np.random.Generator) -> KnownFields:
    """One film, a standard field at a time."""
    slide_rng = np.random.default_rng([patient.slide, list(Film).index(film)])
    cells = patient.white_cells_per_field if film is Film.THICK else RED_CELLS_PER_STANDARD_FIELD
    # How many of each kind of suspect score between one point of the curve and the next.
    points = [point for point in performance.curve if point.score >= performance.threshold]
    edges = np.array([point.score for point in points] + [1.0])
    parasites = cells * patient.per_ul / DEFAULTS.cells_per_ul(film)
    found = -np.diff([point.sensitivity for point in points] + [0]) * parasites
    false = -np.diff([point.false_per_mm2 for point in points] + [0]) * patient.dirt * STANDARD_FIELD_MM2

    def suspects(expected: np.ndarray, rng: np.random.Generator) -> tuple[Suspect, ...]:
        bands = np.repeat(np.arange(len(expected)), rng.poisson(expected))
        scores = rng.uniform(edges[bands], edges[bands + 1])
        return tuple(map(Suspect, rng.integers(2**62, size=len(bands)).tolist(), scores.tolist()))

    while True:
        real, others = suspects(found, rng), suspects(false, slide_rng)
        counted = slide_rng.poisson(cells * performance.cell_sensitivity / performance.cell_precision)
        yield FieldCount(STANDARD_FIELD_MM2, counted, real + others), [suspect.id for suspect in real]


def examine(patient: Patient, performances: Mapping[Film, Performance], rng: np.random.Generator) -> Examined:
    def read(film: Film) -> ReadFilm:
        return read_as_advised(film, performances[film], drawn_fields(film, performances[film], patient, rng))

    films = [read(Film.THICK)]
    if films[0].assessment.advice.step is Step.COUNT_ON_THIN:
        films.append(read(Film.THIN))
    decisions = sum(len(film.tally.decided) for film in films)
    # The best suspects and the sample are one visit, if no film is read between them.
    visits = tuple(at for film in films for at in sorted({round(review.standard_fields) for review in film.reviews}))
    return Examined(patient, films[0].assessment, conclude(film.assessment for film in films), decisions, visits)


def examine_many(
    performances: Mapping[Film, Performance], slides: int, per_ul: float, rng: np.random.Generator, *, dirt: float = 1
) -> list[Examined]:
    patients = (
        Patient(int(rng.integers(2**62)), per_ul, rng.uniform(*WHITE_CELLS_PER_STANDARD_FIELD), dirt)
        for _ in range(slides)
    )
    return [examine(patient, performances, rng) for patient in patients]


def share_found(slides: Sequence[Examined], finding: Finding) -> float:
    return sum(slide.conclusion.finding is finding for slide in slides) / len(slides)


def coverage(slides: Iterable[Examined]) -> float | None:
    """The share of the reported densities whose interval holds the truth."""
    held = [slide.interval_holds for slide in slides if slide.conclusion.density]
    return sum(held) / len(held) if held else None


def _row(name: str, slides: Sequence[Examined]) -> list[str]:
    densities = [slide.conclusion.density for slide in slides if slide.conclusion.density]
    return [
        name,
        f"{len(slides):,}",
        *(f"{share_found(slides, found):.0%}" for found in (Finding.POSITIVE, Finding.NONE_SEEN, Finding.INCOMPLETE)),
        f"{median(density.per_ul for density in densities):,.0f}" if densities else "",
        f"{coverage(slides):.0%}" if densities else "",
        f"{sum(density.film is Film.THIN for density in densities) / len(slides):.0%}",
        f"{median(slide.thick.standard_fields for slide in slides):.0f}",
        f"{median(slide.decisions for slide in slides):.0f}",
        f"{median(first_looks):.0f}" if (first_looks := [slide.visits[0] for slide in slides if slide.visits]) else "",
        _visits(slides),
    ]


def _visits(slides: Sequence[Examined]) -> str:
    visits = [len(slide.visits) for slide in slides]
    return f"{median(visits):.0f} ({max(visits)})"


def share_interrupted(slides: Sequence[Examined]) -> float:
    return sum(slide.interrupted for slide in slides) / len(slides)


def share_looked_at_early(slides: Sequence[Examined]) -> float:
    return sum(bool(slide.visits) and slide.visits[0] <= EARLY_STANDARD_FIELDS for slide in slides) / len(slides)


def _advice_promises(by_density: Mapping[int, Sequence[Examined]]) -> list[Promise]:
    early, interrupted = share_looked_at_early(by_density[EARLY_FROM_PER_UL]), share_interrupted(by_density[0])
    visits = max(len(slide.visits) for per_ul, slides in by_density.items() if per_ul for slide in slides)
    look = f"A look within {EARLY_STANDARD_FIELDS} standard fields at {EARLY_FROM_PER_UL:,}/uL"
    return [
        Promise(look, f"{early:.0%}", f"at least {LEAST_EARLY:.0%}", early >= LEAST_EARLY),
        Promise(
            "Healthy slides that are interrupted",
            f"{interrupted:.0%}",
            f"at most {MOST_INTERRUPTED:.0%}",
            interrupted <= MOST_INTERRUPTED,
        ),
        Promise("Most visits to the review on an infected slide", f"{visits}", f"{MOST_VISITS}", visits <= MOST_VISITS),
    ]


def _spread(values: Iterable[float], decimals: int = 0) -> str:
    middle, low, high = np.percentile(list(values), [50, 5, 95])
    return f"{middle:.{decimals}f} ({low:.{decimals}f} to {high:.{decimals}f})"


def _negative_rows(healthy: Sequence[Examined]) -> list[list[str]]:
    return [
        ["Standard fields", _spread(slide.thick.standard_fields for slide in healthy)],
        ["Film, mm2", _spread((slide.thick.area_mm2 for slide in healthy), 2)],
        ["Suspects", _spread(slide.thick.suspects for slide in healthy)],
        ["Decisions", _spread(slide.decisions for slide in healthy)],
        ["Detection limit, per uL", _spread(slide.thick.detection_limit_per_ul or np.inf for slide in healthy)],
    ]


@click.command(help=__doc__)
@click.option("--slides", type=click.IntRange(len(DENSITIES_PER_UL)), default=200, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def main(slides: int, seed: int) -> None:
    bundles = {film: load_bundle(shipped_path(film)) for film in Film}
    performances = {film: bundle.card.performance for film, bundle in bundles.items()}
    rng, each = np.random.default_rng(seed), slides // len(DENSITIES_PER_UL)
    by_density = {per_ul: examine_many(performances, each, per_ul, rng) for per_ul in DENSITIES_PER_UL}

    headings = ["Parasites/uL", "Slides", "`positive`", "`none-seen`", "Read by eye", "Median density"]
    headings += ["Interval holds the truth", "Counted on thin", "Standard fields", "Decisions"]
    headings += ["Fields to the first review", "Visits (most)"]
    rows = [_row(f"{per_ul:,}", examined) for per_ul, examined in by_density.items()]
    click.echo(markdown_table(headings, rows))
    click.echo(markdown_table(["A healthy slide takes", "Median (5% to 95%)"], _negative_rows(by_density[0])))

    rng, healthy = np.random.default_rng([seed, 1]), by_density[0]
    dirty = {dirt: examine_many(performances, len(healthy), 0, rng, dirt=dirt) for dirt in DIRT}
    rows = [[f"{dirt:g}", f"{share_interrupted(each):.0%}", _visits(each)] for dirt, each in dirty.items()]
    click.echo(markdown_table(["Healthy, with false suspects x", "Interrupted", "Visits (most)"], rows))

    held = coverage(slide for examined in by_density.values() for slide in examined) or 0
    promises = [
        Promise(
            "95% intervals that hold the truth", f"{held:.1%}", f"at least {LEAST_COVERAGE:.0%}", held >= LEAST_COVERAGE
        ),
        *_advice_promises(by_density),
    ]
    click.echo(promises_table(promises))
    click.echo("Bundles: " + ", ".join(f"{film} `{bundle.sha256[:12]}`" for film, bundle in bundles.items()) + ".")
    exit_by(promises)


if __name__ == "__main__":
    main()
