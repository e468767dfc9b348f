"""How `smearbox scan --slides` does on the validation fields: its estimates, its memory, and a second core."""

import csv
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from promises import Promise, report
from real_fields import DATA, SETS
from smearbox.cli.markdown import markdown_table
from smearbox.exam.terms import REFERENCE_CELL, Film
from smearbox.exam.thresholds import DEFAULTS

LEAST_PARASITES, FACTOR, SHARE_WITHIN_FACTOR = 20, 1.5, 0.75
MEMORY_GROWTH, TWO_CORES_TIMES = 1.25, 1.6
# Runs the command, then prints the peak memory of the first process and of its largest worker, in kB.
_MEASURED = """
import atexit, resource
from smearbox.cli import main
whose = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
atexit.register(lambda: print(*(resource.getrusage(who).ru_maxrss for who in whose)))
main()
"""


@click.command()
@click.argument("checks", nargs=-1, type=click.Choice(["estimates", "memory", "cores"]))
@click.option("--slides", default=200, help="The large study. The small one, which is also timed, has a tenth.")
@click.option("--fields", default=20, help="Pictures in each of those slides.")
@click.option("--thick-model", type=click.Path(exists=True), help="A bundle in place of the shipped one.")
@click.option("--thin-model", type=click.Path(exists=True), help="A bundle in place of the shipped one.")
def main(checks: Sequence[str], slides: int, fields: int, thick_model: str | None, thin_model: str | None) -> None:
    """Run the named checks, or all three. Each slide's estimate goes to standard error."""
    models = {Film.THICK: thick_model, Film.THIN: thin_model}
    options = {film: ["--film", film, *(["--model", model] if model else [])] for film, model in models.items()}
    runs = {
        "estimates": lambda folder: estimates(folder, options),
        "memory": lambda folder: memory(folder, options[Film.THIN], slides, fields),
        "cores": lambda folder: cores(folder, options[Film.THIN], max(slides // 10, 2), fields),
    }
    promises: list[Promise] = []
    for check in checks or runs:
        with tempfile.TemporaryDirectory() as folder:
            promises += runs[check](Path(folder))
    report(promises)


def estimates(folder: Path, options: dict[Film, list[str]]) -> Iterator[Promise]:
    """Each group of fields is a slide. Where a set's cells are not all labelled, the labels' density uses scan's."""
    table, reaching_zero, close, held = [], [], [], []
    for name in (*SETS, "thin/chula"):
        film, coco = Film(name.split("/")[0]), json.loads((DATA / name / "val.json").read_bytes())
        labels, groups = _labels(coco), defaultdict(list)
        for image in coco["images"]:
            groups[image["group"]].append(image)
        healthy = {group for group, images in groups.items() if all(image.get("uninfected") for image in images)}
        chosen = {g: i for g, i in groups.items() if g in healthy or labels[g, "parasite"] >= LEAST_PARASITES}
        if not chosen:
            continue
        for group, images in chosen.items():
            _link(folder / name / group, [DATA / name / image["file_name"] for image in images])
        sizes = {f"{image['width']}x{image['height']}={image['um_per_px']}" for image in coco["images"]}
        scales = [word for size in sizes for word in ("--um-per-px", size)]
        _scan(folder / name, *options[film], *scales, "--csv", folder / "out.csv")
        with (folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        for row in rows:
            group, cell = row["slide"], REFERENCE_CELL[film]
            cells = labels[group, cell] if cell in coco["info"]["complete"] else int(row["cells"])
            truth = labels[group, "parasite"] / cells * DEFAULTS.cells_per_ul(film)
            # A slide on which no cell was found has no estimate, and fails every check.
            value, low, high = (float(row[f"estimate_{part}per_ul"] or "nan") for part in ("", "low_", "high_"))
            if group in healthy:
                reaching_zero.append(low == 0)
            else:
                close.append(1 / FACTOR <= value / truth <= FACTOR)
                held.append(low <= truth <= high)
            counts = [row["suspects"], row["expected_false_suspects"], f"{value:,.0f}", f"{low:,.0f} to {high:,.0f}"]
            table.append([name, group, str(labels[group, "parasite"]), f"{truth:,.0f}", *counts])
    headings = ["Set", "Group", "Labelled", "Labels/uL", "Suspects", "Expected false", "Estimate/uL", "Interval"]
    click.echo(markdown_table(headings, table), err=True)
    yield Promise(
        "Uninfected slides whose interval reaches zero",
        f"{sum(reaching_zero)} of {len(reaching_zero)}",
        "all",
        all(reaching_zero),
    )
    yield Promise(
        f"Slides of {LEAST_PARASITES} parasites or more within a factor of {FACTOR}",
        f"{sum(close)} of {len(close)}; the interval holds on {sum(held)}",
        f"at least {SHARE_WITHIN_FACTOR:.0%}",
        sum(close) >= SHARE_WITHIN_FACTOR * len(close),
    )


def memory(folder: Path, options: list[str], slides: int, fields: int) -> Iterator[Promise]:
    few, outputs = max(slides // 10, 2), ("--csv", folder / "out.csv", "--coco", folder / "out.json")
    studies = (_study(folder / str(size), size, fields) for size in (few, slides))
    peaks_kb = [_scan(study, *options, "--threads", 2, *outputs).split()[-2:] for study in studies]
    for whose, *both in zip(("the command", "a worker"), *peaks_kb, strict=True):
        small, large = (int(kb) * 1024 / 1e6 for kb in both)
        measure = f"Peak memory of {whose}, {slides} / {few} slides of {fields} fields"
        yield Promise(
            measure, f"{large:.0f} / {small:.0f} MB", f"at most {MEMORY_GROWTH}", large <= MEMORY_GROWTH * small
        )


def cores(folder: Path, options: list[str], slides: int, fields: int) -> Iterator[Promise]:
    study, seconds = _study(folder, slides, fields), []
    for threads in (1, 2):
        started = time.perf_counter()
        _scan(study, *options, "--threads", threads)
        seconds.append(time.perf_counter() - started)
    one, two = seconds
    yield Promise(
        f"{slides} slides on one core / on two",
        f"{one:.1f} / {two:.1f} s = {one / two:.2f}",
        f"at least {TWO_CORES_TIMES}",
        one >= TWO_CORES_TIMES * two,
    )


def _labels(coco: dict[str, Any]) -> Counter[tuple[str, str]]:
    groups = {image["id"]: image["group"] for image in coco["images"]}
    classes = {category["id"]: category["name"] for category in coco["categories"]}
    sure = (mark for mark in coco["annotations"] if not mark.get("iscrowd"))
    return Counter((groups[mark["image_id"]], classes[mark["category_id"]]) for mark in sure)


def _study(folder: Path, slides: int, fields: int) -> Path:
    pictures = sorted((DATA / "thin/iml/val").iterdir())
    for slide in range(slides):
        _link(folder / str(slide), [pictures[(slide * fields + field) % len(pictures)] for field in range(fields)])
    return folder


def _link(folder: Path, pictures: Sequence[Path]) -> None:
    folder.mkdir(parents=True)
    for number, picture in enumerate(pictures):
        (folder / f"{number}{picture.suffix}").symlink_to(picture)


def _scan(study: Path, *options: object) -> str:
    call = [sys.executable, "-c", _MEASURED, "scan", "--slides", study, *options]
    done = subprocess.run(list(map(str, call)), capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(done.stderr)
    return done.stdout


if __name__ == "__main__":
    main()
