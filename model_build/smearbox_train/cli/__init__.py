"""The `smearbox-train` command. Each subcommand is the function of that name in the module of that name."""

import os
from importlib.util import find_spec
from pathlib import Path

import click

from smearbox.cli import Commands
from smearbox.cli.numbers import Number

data_option = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="../shared/data",
    help="The folder that a recipe's paths start from.",
)
scale_option = click.option("--um-per-px", type=Number(0.01, 2), help="The scale of fields whose labels give none.")
labels_path = click.Path(exists=True, path_type=Path)


def main() -> None:
    if not all(map(find_spec, ("tensorflow", "matplotlib", "pycocotools", "yaml"))):
        raise SystemExit("smearbox-train needs the `train` extra. In a clone, run: pip install '.[train]'")
    # TensorFlow reads these when it is first imported.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    commands()


commands = Commands(
    __name__,
    ["train", "adapt", "quantize", "evaluate", "inspect"],
    help="Train, adapt, quantize and evaluate smearbox's models.",
)
