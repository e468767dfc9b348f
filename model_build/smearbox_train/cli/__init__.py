"""The `smearbox-train` command. Each subcommand is the function of that name in the module of that name."""

import os
from importlib.util import find_spec
from pathlib import Path

import click

from smearbox.cli import Commands
from smearbox.cli.numbers import Number
from smearbox.exam.terms import Film

data_option = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="../shared/data",
    help="The folder that a recipe's paths start from.",
)
scale_option = click.option("--um-per-px", type=Number(0.01, 2), help="The scale of fields whose labels give none.")
labels_path = click.Path(exists=True, path_type=Path)


def _class_map(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    # The readers of labels load OpenCV, which `--help` can do without.
    from smearbox_train.datasets.marks import CLASS_CHOICES, known_class

    classes = {}
    for pair in pairs:
        theirs, _, ours = pair.rpartition("=")
        if not theirs.strip() or not known_class(ours):
            raise click.BadParameter(f"{pair!r} is not NAME=CLASS, where CLASS is {CLASS_CHOICES}.")
        classes[theirs] = ours
    return classes


class_option = click.option(
    "--class",
    "classes",
    multiple=True,
    metavar="NAME=CLASS",
    callback=_class_map,
    help="Read the labels' class NAME as parasite, a stage, wbc or rbc, or ignore it. Repeat it for each class.",
)


def bundle_path(name: str) -> Path:
    """`thick` and `thin` name the shipped bundles."""
    from smearbox.vision.bundle import shipped_path

    return shipped_path(Film(name.lower())) if name.lower() in list(Film) else Path(name)


def write_bundle(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".partial").write_bytes(content)
    path.with_suffix(".partial").replace(path)
    click.echo(f"Wrote {path} ({len(content) // 1000} kB).")


def main() -> None:
    if not all(map(find_spec, ("tensorflow", "matplotlib", "pycocotools", "yaml"))):
        raise SystemExit("smearbox-train needs the `train` extra. In a clone, run: pip install '.[train]'")
    # TensorFlow reads this when it is first imported.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    commands()


commands = Commands(
    __name__,
    ["train", "adapt", "quantize", "evaluate", "inspect"],
    help="Train, adapt, quantize and evaluate smearbox's models.",
)
