"""A clinic's morning: what do whole slides of real film cost the reader, and are the results right?

A patient is the validation fields of one thick set, drawn with repeats, turned and bent, with their parasites painted
out down to a known density. The labels are the reader. Many slides are replayed through the rules, and a few are read
through the daemon. Prints the tables of docs/measurements.md, and exits with 1 if a target is missed.
"""

import csv
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from statistics import median

import click
import cv2

from advised_reader import ReadFilm, Review
from morning_daemon import read_through_daemon
from morning_replay import counted_places, ends_negative, replay, thick_detector
from painted_slides import FAULTS, THICK_SETS, UM_PER_PX, PaintedSlide
from promises import Promise, exit_by
from smearbox.cli.markdown import markdown_table
from smearbox.exam.density import true_suspects
from smearbox.exam.findings import Finding
from smearbox.exam.limit import PARASITES_TO_SEE_ONE
from smearbox.exam.plan import PRESS_S, SWEEP_S_PER_STANDARD_FIELD, review_s
from smearbox.exam.terms import STANDARD_FIELD_MM2
from smearbox.exam.thresholds import DEFAULTS
from smearbox.reading.slide import SlideReader

DENSITIES_PER_UL = (500, 2_000, 8_000)
# Ordinary real film has 3 to 5 white cells in a standard field. Some of the patients that are drawn have fewer.
ORDINARY_WHITE_CELLS = 3
# An eye that misses nothing, at ten minutes for 100 fields.
EYE_S_PER_STANDARD_FIELD = 6
MOST_STANDARD_FIELDS, MOST_PICTURES, LEAST_NEGATIVE = 250, 120, 0.9
MOST_SCREEN_S, MOST_OF_THE_EYE, MOST_MISSED, MOST_ALARMED, LEAST_CLOSE, LEAST_HELD = 90, 0.5, 0.05, 0.2, 0.5, 0.9


@dataclass(frozen=True)
class Outcome:
    """How one slide ended. `density` is the figure with its interval, and `limit_per_ul` that of a negative."""

    slide: PaintedSlide
    standard_fields: float
    presses: int
    reviews: Sequence[Review]
    limit_per_ul: float | None
    density: tuple[float, float, float] | None

    @property
    def pictures(self) -> int:
        return sum(review.suspects for review in self.reviews)

    @property
    def screen_s(self) -> float:
        return sum(review_s(review.suspects, DEFAULTS) for review in self.reviews)

    @property
    def swept_s(self) -> float:
        return self.standard_fields * SWEEP_S_PER_STANDARD_FIELD + self.screen_s

    @property
    def eye_s(self) -> float:
        cells = PARASITES_TO_SEE_ONE * DEFAULTS.white_cells_per_ul / DEFAULTS.detection_limit_per_ul
        return EYE_S_PER_STANDARD_FIELD * max(cells / _white_cells(self.slide), DEFAULTS.negative_standard_fields)

    @property
    def quick_negative(self) -> bool:
        return (
            bool(self.limit_per_ul) and self.standard_fields <= MOST_STANDARD_FIELDS and self.pictures <= MOST_PICTURES
        )

    @property
    def close(self) -> bool:
        return self.density is not None and abs(self.density[0] / self.slide.per_ul - 1) <= 0.25

    @property
    def held(self) -> bool:
        return self.density is not None and self.density[1] <= self.slide.per_ul <= self.density[2]


@dataclass
class Morning:
    """`at_limit` has each slide that was infected at its healthy twin's limit, and whether it ended as a negative."""

    healthy: list[Outcome] = field(default_factory=list)
    infected: list[Outcome] = field(default_factory=list)
    at_limit: list[tuple[PaintedSlide, bool]] = field(default_factory=list)

    def of(self, thick_sets: Sequence[str], faults: Sequence[str]) -> "Morning":
        def chosen(slide: PaintedSlide) -> bool:
            return slide.thick_set in thick_sets and slide.fault in faults

        healthy, infected = ([each for each in kind if chosen(each.slide)] for kind in (self.healthy, self.infected))
        return Morning(healthy, infected, [each for each in self.at_limit if chosen(each[0])])


def patients(each: int, faults: Iterable[str], densities: Iterable[float]) -> list[PaintedSlide]:
    kinds = [(fault, per_ul) for fault in faults for per_ul in densities]
    return [
        PaintedSlide(thick_set, fault, 1000 * number + seed, per_ul)
        for thick_set in THICK_SETS
        for number, (fault, per_ul) in enumerate(kinds)
        for seed in range(each)
    ]


def replayed_morning(slides: int, at_limit: int) -> tuple[Morning, list[tuple[PaintedSlide, ReadFilm]]]:
    """Also returns the clean infected films as they were read."""
    morning, counted, degraded = Morning(), [], [fault for fault in FAULTS if fault != "clean"]
    for slide in patients(slides, ["clean"], [0]) + patients(math.ceil(slides / 5), degraded, [0]):
        morning.healthy.append(outcome := _outcome(slide, film := replay(slide)))
        for infection in range(at_limit if outcome.limit_per_ul else 0):
            twin = replace(slide, per_ul=outcome.limit_per_ul or 0, infection=infection)
            morning.at_limit.append((twin, ends_negative(twin, film)))
    clean = patients(math.ceil(slides / 2), ["clean"], DENSITIES_PER_UL)
    for slide in clean + patients(math.ceil(slides / 15), degraded, DENSITIES_PER_UL):
        morning.infected.append(_outcome(slide, film := replay(slide)))
        if slide.fault == "clean" and film.parasites and film.assessment.density:
            counted.append((slide, film))
    return morning, counted


def daemon_morning(slides: int) -> Morning:
    def read(slide: PaintedSlide) -> Outcome:
        found, reviews = read_through_daemon(slide)
        limit = found["detection_limit_per_ul"] if found["finding"] == Finding.NONE_SEEN else None
        density = found["density"] and tuple(found["density"][key] for key in ("per_ul", "low_per_ul", "high_per_ul"))
        return Outcome(slide, found["standard_fields"], found["fields"], reviews, limit, density)

    healthy = [read(slide) for slide in patients(slides, ["clean"], [0])]
    twins = [replace(each.slide, per_ul=each.limit_per_ul) for each in healthy[::2] if each.limit_per_ul]
    infected = [read(slide) for slide in patients(math.ceil(slides / 3), ["clean"], DENSITIES_PER_UL)]
    return Morning(healthy, infected, [(twin, bool(read(twin).limit_per_ul)) for twin in twins])


def write_slides(slides: Iterable[PaintedSlide], folder: Path) -> None:
    """Under `slides`, a folder of as much film as the box may ask of each, and `reference.csv` with the truth."""
    rows = [("code", "result", "density")]
    for slide in slides:
        (own := folder / "slides" / slide.code).mkdir(parents=True)
        reader, frames = SlideReader(thick_detector(), None), slide.frames()
        white_cells = DEFAULTS.long_count_cells * 1.2 if slide.per_ul else math.inf
        enough = min(white_cells / _white_cells(slide), MOST_STANDARD_FIELDS) * STANDARD_FIELD_MM2
        for picture, _ in islice(frames, 10 * MOST_STANDARD_FIELDS):
            # Photos are matched however they are turned, and a copy that the box knows again is left out.
            if (reading := reader.press(picture, UM_PER_PX)).new_area_mm2 > STANDARD_FIELD_MM2 / 3:
                reader.commit(reading)
                cv2.imwrite(str(own / f"{reader.fields:04}.jpg"), picture, [cv2.IMWRITE_JPEG_QUALITY, 95])
            if reader.area_mm2 >= enough:
                break
        rows.append((slide.code, "positive" if slide.per_ul else "negative", f"{slide.per_ul:.0f}"))
    with (folder / "reference.csv").open("w", newline="") as sheet:
        csv.writer(sheet).writerows(rows)


def _outcome(slide: PaintedSlide, film: ReadFilm) -> Outcome:
    found = film.assessment
    limit = found.detection_limit_per_ul if found.finding is Finding.NONE_SEEN else None
    density = (found.density.per_ul, found.density.low_per_ul, found.density.high_per_ul) if found.density else None
    return Outcome(slide, found.standard_fields, len(film.tally.fields), film.reviews, limit, density)


def _white_cells(slide: PaintedSlide) -> float:
    return slide.white_cells_per_mm2 * STANDARD_FIELD_MM2


def _promises(morning: Morning) -> list[Promise]:
    clean, degraded = morning.of(THICK_SETS, ["clean"]), morning.of(THICK_SETS, list(FAULTS)[1:])
    ordinary = [each for each in clean.healthy if _white_cells(each.slide) >= ORDINARY_WHITE_CELLS]
    sparser = [each for each in clean.healthy if each not in ordinary]
    negatives = [each for each in clean.healthy if each.limit_per_ul]

    def share(measure: str, hits: Sequence[bool], least: float = 0, most: float = 1) -> Promise:
        target = f"{least:.0%} or more" if least else f"{most:.0%} or less" if most < 1 else ""
        return Promise(measure, _of(hits), target, least * len(hits) <= sum(hits) <= most * len(hits))

    def middle(measure: str, values: Sequence[float], form: str, most: float = math.inf) -> Promise:
        figure = median(values) if values else math.inf
        return Promise(measure, form.format(figure), form.format(most) if most < math.inf else "", figure <= most)

    quick = f"Negative at 100/uL, within {MOST_STANDARD_FIELDS} standard fields and {MOST_PICTURES} pictures"
    return [
        share(quick, [each.quick_negative for each in ordinary], least=LEAST_NEGATIVE),
        share(
            f"The same with under {ORDINARY_WHITE_CELLS} white cells in a field", [e.quick_negative for e in sparser]
        ),
        middle("A negative's time at the screen", [each.screen_s for each in negatives], "{:.0f} s", MOST_SCREEN_S),
        middle("Its whole time, swept", [each.swept_s for each in negatives], "{:.0f} s"),
        middle("That, of the eye's", [each.swept_s / each.eye_s for each in negatives], "{:.0%}", MOST_OF_THE_EYE),
        middle("Its whole time, press by press", [e.presses * PRESS_S + e.screen_s for e in negatives], "{:.0f} s"),
        share(
            "Healthy, with a false alarm", [any(r.early for r in e.reviews) for e in clean.healthy], most=MOST_ALARMED
        ),
        share("Negative at its stated limit, clean", [missed for _, missed in clean.at_limit], most=MOST_MISSED),
        share("The same, degraded", [missed for _, missed in degraded.at_limit], most=MOST_MISSED),
        share("Density within 25%", [each.close for each in clean.infected], least=LEAST_CLOSE),
        share("Its interval holds the truth", [each.held for each in clean.infected], least=LEAST_HELD),
    ]


def _film_row(name: str, morning: Morning) -> list[str]:
    negatives = [each for each in morning.healthy if each.limit_per_ul]
    given_up = [each.standard_fields for each in morning.healthy if not each.limit_per_ul]
    return [
        name,
        _of([bool(each.limit_per_ul) for each in morning.healthy]),
        *(f"{median(v):.0f}" if v else "" for v in ([each.standard_fields for each in negatives], given_up)),
        _of([missed for _, missed in morning.at_limit]),
        _of([each.close for each in morning.infected]),
        _of([each.held for each in morning.infected]),
    ]


def _errors_row(per_ul: int, films: Sequence[tuple[PaintedSlide, ReadFilm]]) -> list[str]:
    """By how much each step of a density is off, as the median over the slides."""
    errors = []
    for slide, (tally, found, true) in ((s, (f.tally, f.assessment.density, f.parasites)) for s, f in films):
        if slide.per_ul != per_ul or not found:
            continue
        there = sum(len(scores) for _, scores in islice(counted_places(slide), len(tally.fields)))
        sample = tally.sample(DEFAULTS.sample_size)
        by_sample = len(tally.suspects) * sum(suspect.id in true for suspect in sample) / len(sample) / len(true)
        by_review = true_suspects(tally, DEFAULTS).value / len(true)
        by_sensitivity = len(true) / tally.sensitivity_at(tally.performance.threshold) / there
        whole = found.per_ul / per_ul
        errors.append((whole, by_review, by_sensitivity, whole / by_review / by_sensitivity, by_sample))
    return [f"{per_ul:,}", *(f"{median(abs(r - 1) for r in ratios):.0%}" for ratios in zip(*errors, strict=True))]


def _of(hits: Sequence[bool]) -> str:
    if len(hits) < 30:
        return f"{sum(hits)} of {len(hits)}" if hits else ""
    return f"{sum(hits) / len(hits):.{int(len(hits) >= 500)}%} of {len(hits):,}"


@click.command(help=__doc__)
@click.option("--slides", type=click.IntRange(1), default=30, show_default=True, help="Healthy, of each set, replayed.")
@click.option("--at-limit", type=click.IntRange(0), default=25, show_default=True, help="Twins of each negative.")
@click.option("--daemon-slides", type=click.IntRange(0), default=3, show_default=True, help="Healthy, of each set.")
@click.option(
    "--write",
    type=click.Path(file_okay=False, path_type=Path),
    help="Measure nothing, and write that many slides, and some infected ones, to this folder for import and compare.",
)
def main(slides: int, at_limit: int, daemon_slides: int, write: Path | None) -> None:
    if write:
        infected = patients(math.ceil(daemon_slides / 3), ["clean"], DENSITIES_PER_UL)
        write_slides(patients(daemon_slides, ["clean"], [0]) + infected, write)
        click.echo(f"Import {write / 'slides'} with --film thick --um-per-px {UM_PER_PX}.")
        return
    morning, counted = replayed_morning(slides, at_limit)
    promises = _promises(morning)
    by_daemon = [each.figure for each in _promises(daemon_morning(daemon_slides))] if daemon_slides else None
    rows = [
        [each.measure, each.target, each.figure, by_daemon[n] if by_daemon else ""] for n, each in enumerate(promises)
    ]
    click.echo(markdown_table(["Measure", "Target", "Replayed", "Through the daemon"], rows))

    headings = ["Film, replayed", "Healthy: negative", "Its standard fields", "Else by eye after"]
    headings += ["Negative at the limit", "Density within 25%", "Interval holds"]
    rows = [_film_row(f"Clean, {name}", morning.of([name], ["clean"])) for name in THICK_SETS]
    rows += [
        _film_row(name.capitalize().replace("-", " "), morning.of(THICK_SETS, [name])) for name in list(FAULTS)[1:]
    ]
    click.echo(markdown_table(headings, rows))

    headings = ["Parasites/uL", "Usual error", "From the review", "From the sensitivity", "From chance and the cells"]
    rows = [_errors_row(per_ul, counted) for per_ul in DENSITIES_PER_UL]
    click.echo(markdown_table([*headings, "A review of the random 24 alone"], rows))
    click.echo(f"Bundle: thick `{thick_detector().bundle.sha256[:12]}`.")
    # The daemon's few slides show that it agrees, and are too few to be held to a share.
    exit_by(promises)


if __name__ == "__main__":
    main()
