"""The time and the peak memory of `smearbox compare`, on a made-up study."""

import csv
import random
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import click

from commands import run_smearbox
from promises import Promise, report
from smearbox.cli.scan.output import CSV_COLUMNS
from smearbox.reports.spreadsheets import REGISTER_COLUMNS

MOST_S = 10
SHEETS = {
    "results": ("code", "result", "density"),
    "reference": ("code", "result", "density"),
    "register": REGISTER_COLUMNS,
    "scan": CSV_COLUMNS,
    "study": ("Slide ID", "Date", "Microscopy", "Species", "Parasites/µL", "PCR", "RDT"),
}
COMPARISONS = {
    "two plain sheets": ("results", "reference"),
    "a register against three references": ("register", "study"),
    "a `scan` table against three references": ("scan", "study"),
}


def rows_of(number: int, chance: random.Random) -> dict[str, dict[str, object]]:
    """One slide's row in each sheet."""
    true_per_ul = round(10 ** chance.uniform(1.5, 5.2)) if chance.random() < 0.4 else 0
    seen = chance.random() < (true_per_ul / (true_per_ul + 60) or 0.03)
    per_ul = round((true_per_ul or 80) * chance.lognormvariate(0, 0.35)) + 1
    code, result, truth = f"KM-{number:03}", *("positive" if each else "negative" for each in (seen, true_per_ul))
    register = {
        "serial": number,
        "examined_at": "2026-03-14 09:30:00",
        "patient_code": code,
        "purpose": "diagnosis",
        "film": "thick",
        "result": result,
        "method": "box",
        "signed_at": "2026-03-14 09:37:00",
        "minutes": round(chance.uniform(4, 12), 1),
        "box_finding": "positive" if seen else "none-seen",
        "thick_model": "a1" * 32,
    }
    if seen:
        register |= {"species": "falciparum", "density_per_ul": per_ul, "box_density_per_ul": per_ul}
        register |= {"density_low_per_ul": round(per_ul * 0.6), "density_high_per_ul": round(per_ul * 1.6)}
    else:
        register["detection_limit_per_ul"] = chance.randint(60, 99)
    estimate = {"estimate_per_ul": per_ul, "estimate_low_per_ul": per_ul // 3, "estimate_high_per_ul": 2 * per_ul}
    pcr = "Pf" if true_per_ul or chance.random() < 0.1 else "neg"
    study = f"km {number}", "14/03/2026", truth, "Pf" if true_per_ul else "", true_per_ul, pcr, "-+"[bool(true_per_ul)]
    return {
        "results": {"code": code, "result": result, "density": per_ul if seen else ""},
        "reference": {"code": code, "result": truth, "density": true_per_ul},
        "register": register,
        "scan": {"slide": code, "status": "unreviewed", **estimate},
        "study": dict(zip(SHEETS["study"], study, strict=True)),
    }


def write_sheets(folder: Path, slides: int) -> None:
    """Each sheet lacks one slide in fifty."""
    chance, writers = random.Random(0), {}
    with ExitStack() as files:
        for name, columns in SHEETS.items():
            file = files.enter_context((folder / f"{name}.csv").open("w", encoding="utf-8", newline=""))
            writers[name] = csv.DictWriter(file, columns)
            writers[name].writeheader()
        for number in range(slides):
            for name, row in rows_of(number, chance).items():
                if chance.random() > 0.02:
                    writers[name].writerow(row)


def promises(folder: Path, slides: int) -> Iterator[Promise]:
    for measure, names in COMPARISONS.items():
        sheets = (folder / f"{name}.csv" for name in names)
        seconds, peak_mb = run_smearbox("compare", *sheets, "--out", folder / names[0])
        figure = f"{seconds:.1f} s, {peak_mb:.0f} MB"
        yield Promise(f"`compare`, {slides:,} slides: {measure}", figure, f"{MOST_S} s", seconds < MOST_S)


@click.command(help=__doc__)
@click.option("--slides", type=click.IntRange(10), default=100_000, show_default=True)
def main(slides: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_sheets(Path(folder), slides)
        report(promises(Path(folder), slides))


if __name__ == "__main__":
    main()
