from pathlib import Path

import click

from smearbox_train.cli import data_option, write_bundle


@click.command()
@click.argument("run", type=click.Path(exists=True, file_okay=False, path_type=Path))
@data_option
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The bundle.  [default: RUN/model.zip]")
@click.option("--float-weights", type=click.Path(dir_okay=False, path_type=Path), help="Also save these, for adapt.")
def quantize(run: Path, data: Path, out: Path | None, float_weights: Path | None) -> None:
    """Turn a trained run into an INT8 bundle, unless that costs accuracy."""
    from smearbox_train.bundling import bundle_of
    from smearbox_train.training.runs import Run

    write_bundle(out or run / "model.zip", bundle_of(Run(run), data, click.echo))
    if float_weights:
        Run(run).networks().save(float_weights)
