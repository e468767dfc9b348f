"""Hands-free scans of seeded simulated slides, in simulated time. No real motor turns."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import median

import click
import cv2
from tqdm import tqdm

from promises import Promise, report
from scanned_slides import STANDARD_FIELDS, Outcome, scan_slide
from smearbox.exam.terms import Film
from smearbox.station.autoscan.gearing import DEPTH_OF_FIELD_UM
from smearbox.station.autoscan.scan import Ending

_MINUTES = {"grbl": 5, "sangaboard": 12}


def share(measure: str, part: int, whole: int, least: float) -> Promise:
    figure = f"{part} of {whole} ({part / whole:.1%})" if whole else "None was tried"
    return Promise(measure, figure, f"{least:.0%}", bool(whole) and part >= least * whole)


def agreement(measure: str, pairs: Sequence[tuple[float, float]]) -> Promise:
    error = sum(found for found, _ in pairs) / sum(true for _, true in pairs) - 1
    within = sum(abs(found - true) <= 0.03 * true for found, true in pairs)
    return Promise(measure, f"{error:+.1%} in all; {within} of {len(pairs)} within 3%", "3%", abs(error) <= 0.03)


def promises(outcomes: list[Outcome]) -> Iterator[Promise]:
    finished = [each for each in outcomes if each.ending == Ending.ENOUGH]
    yield share("Scans that finish with no help, from set-up to a suspect", len(finished), len(outcomes), 0.98)
    collisions = sum(each.collided for each in outcomes)
    yield Promise("Collisions or overtravel", str(collisions), "none", not collisions)
    for film in Film:
        if slides := [each for each in outcomes if each.film == film and each.true_cells]:
            sharp = [abs(um) <= DEPTH_OF_FIELD_UM / 2 for each in slides for um in each.defocus_um]
            yield share(f"Fields within half the depth of field: {film}", sum(sharp), len(sharp), 0.95)
            yield agreement(f"Area against the truth: {film}", [(each.area_mm2, each.true_area_mm2) for each in slides])
            cells = [(each.cells, each.true_cells) for each in slides]
            yield agreement(f"Cells against the truth, before the bundle's correction: {film}", cells)
    deep = sum(each.deep_found_by_stack for each in outcomes), sum(each.deep_missed_by_one_plane for each in outcomes)
    yield share("Deep parasites found, which one plane misses", *deep, 0.8)
    found = sum(each.parasites_found for each in outcomes)
    yield share(
        "Parasites counted only once", found - sum(each.parasites_found_twice for each in outcomes), found, 0.99
    )
    for board, most in _MINUTES.items():
        if minutes := [each.scan_s / 60 for each in finished if (each.board, each.film) == (board, Film.THICK)]:
            figure = f"{median(minutes):.1f} minutes, from {min(minutes):.1f} to {max(minutes):.1f}"
            measure = f"{STANDARD_FIELDS} standard fields of thick film, with stacks: {board}"
            yield Promise(measure, figure, f"{most} minutes", median(minutes) <= most)
    there = [off <= 0.1 and abs(um) <= DEPTH_OF_FIELD_UM / 2 for each in outcomes for off, um in each.suspects]
    yield share("Suspects reached within a tenth of the frame, in focus", sum(there), len(there), 0.95)


@click.command()
@click.option("--slides", type=click.IntRange(1), default=200, show_default=True)
@click.option("--first", type=click.IntRange(0), default=0, show_default=True, help="The first slide's seed.")
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder for each slide's outcome. A run resumes from it, so empty it when the code or the models change.",
)
def main(slides: int, first: int, keep: Path | None) -> None:
    """Print the figures as a table. Exits with 1 if a figure misses its target."""
    cv2.setNumThreads(1)
    seeds = tqdm(range(first, first + slides), unit="slide", disable=None)
    report(promises([kept(keep, seed) if keep else scan_slide(seed) for seed in seeds]))


def kept(folder: Path, seed: int) -> Outcome:
    path = folder / f"{seed}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(asdict(scan_slide(seed))))
        path.with_suffix(".part").replace(path)
    return Outcome(**json.loads(path.read_text()))


if __name__ == "__main__":
    main()
