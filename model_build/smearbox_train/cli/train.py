from pathlib import Path

import click
from tqdm import tqdm

from smearbox_train.cli import data_option
from smearbox_train.recipe import read_recipe


@click.command()
@click.argument("recipe", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_option
@click.option("--run", type=click.Path(file_okay=False, path_type=Path), help="Its folder.  [default: runs/RECIPE]")
@click.option("--threads", type=click.IntRange(1), default=1)
def train(recipe: Path, data: Path, run: Path | None, threads: int) -> None:
    """Train a model from a TOML recipe. Call it again to resume."""
    parsed = read_recipe(recipe)
    from smearbox_train.training.runs import Run
    from smearbox_train.training.trainer import use_threads

    use_threads(threads)
    Run(run or Path("runs", recipe.stem)).train(parsed, data, tqdm.write)
