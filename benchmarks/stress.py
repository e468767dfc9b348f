"""Try to break the box, on loopback, and print what held: the table of docs/measurements.md. Needs Linux."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from http.client import HTTPException
from pathlib import Path

import click

from smearbox.cli.bench_timing import hardware
from smearbox.cli.markdown import markdown_table
from stress_faults import CARD_FAULTS, FAULTS, can_mount
from stress_kills import kills
from stress_limits import limits
from stress_motors import pulled_cable
from stress_phone import BrokenError, require
from stress_soak import soak, stalled_views

ROOT = Path(__file__).resolve().parent.parent
TESTS = {
    "Pictures and videos as people save them; grey, HEIC, cut and empty files": ("reading/files",),
    "Settings, recipes, label files and the boot file as Windows saves them": (
        "test_settings.py",
        "model_build/test_recipe.py",
        "model_build/test_datasets.py",
        "appliance/test_boot_file.py",
    ),
    "Damaged bundles, backups and updates, and any request to the API": (
        "vision/test_bundle.py",
        "records/test_backup.py",
        "appliance/test_updates.py",
        "web/api/test_any_request.py",
    ),
}


def tests(names: tuple[str, ...], folder: Path) -> str:
    """Run trials that are cheap enough for `make test` to run in full. Those of the shipped models try no fault."""
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={folder}"]
    command += [f"tests/{name}" for name in names]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
    summary = re.sub(r" in [\d.]+s.*", "", done.stdout.strip().rpartition("\n")[2])
    require(done.returncode == 0, summary)
    return f"Tests: {summary}"


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--kills", "kill_count", type=click.IntRange(1), default=200)
@click.option("--fields", type=click.IntRange(400), default=20_000)
@click.option("--seed", default=0, help="For the moments of the kills.")
@click.option("--only", default="", help="Run just the trials whose name matches this regular expression.")
def main(kill_count: int, fields: int, seed: int, only: str) -> None:
    trials: dict[str, Callable[[Path], str]] = {
        f"{kill_count} kills in counting, review, signing, backup and restore": partial(
            kills, times=kill_count, seed=seed
        ),
        **CARD_FAULTS,
        **FAULTS,
        "The motors' cable pulled in a scan, and then a kill": pulled_cable,
        f"{fields:,} fields, with phones that come and go": partial(soak, fields=fields),
        "20 stalled live views": stalled_views,
        "Files past the limits, under a 1 GB memory cap": limits,
        **{name: partial(tests, names) for name, names in TESTS.items()},
    }
    rows, started_s = [], time.monotonic()
    for name, trial in trials.items():
        if re.search(only, name, re.IGNORECASE):
            rows.append([name, *_outcome(name, trial)])
            click.echo(f"{name}: {rows[-1][1]}", err=True)
    click.echo(f"\n{hardware()}; {(time.monotonic() - started_s) / 60:.0f} minutes.\n")
    click.echo(markdown_table(["Trial", "Held", "What happened"], rows))
    sys.exit(any(held == "**no**" for _, held, _ in rows))


def _outcome(name: str, trial: Callable[[Path], str]) -> tuple[str, str]:
    if name in CARD_FAULTS and not can_mount():
        return "not run", "It needs `unshare`, and user namespaces"
    with tempfile.TemporaryDirectory() as folder:
        try:
            return "yes", trial(Path(folder))
        except (BrokenError, OSError, HTTPException, subprocess.TimeoutExpired) as error:
            return "**no**", str(error) or repr(error)


if __name__ == "__main__":
    main()
