from pathlib import Path

import click

from smearbox.vision.bundle import Card, Source
from smearbox_train.cli import data_option
from smearbox_train.samples.material import load_material
from smearbox_train.scoring.outcomes import Examiner
from smearbox_train.scoring.thresholds import calibrate


@click.command()
@click.argument("run", type=click.Path(exists=True, file_okay=False, path_type=Path))
@data_option
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The bundle.  [default: RUN/model.zip]")
@click.option("--float-weights", type=click.Path(dir_okay=False, path_type=Path), help="Also save these, for adapt.")
def quantize(run: Path, data: Path, out: Path | None, float_weights: Path | None) -> None:
    """Turn a trained run into an INT8 bundle, unless that costs accuracy."""
    from smearbox_train import networks
    from smearbox_train.bundling import write_bundle
    from smearbox_train.quantizing import quantize_model
    from smearbox_train.training.runs import Run

    plan, model = Run(run).plan, Run(run).model()
    recipe, layout = plan.recipe, plan.layout
    examiners = [Examiner(dataset, layout) for dataset in recipe.validation_sets(data)]
    quantized = quantize_model(model, layout, load_material(recipe, data), recipe.training, examiners)
    for name, (before, after) in quantized.comparison.items():
        click.echo(f"{name}: float {before:.3f}, INT8 {after:.3f}")
    quantized.check()
    thresholds, performance = calibrate(quantized.outcomes, layout.classes[1], recipe.min_recall)
    card = Card(
        **dict(layout),
        format=1,
        thresholds=thresholds,
        performance=performance,
        multiply_adds_per_px=networks.multiply_adds_per_px(model),
        recipe=recipe.model_dump(mode="json"),
        training_sets=tuple(
            Source(name=entry.name, credit=entry.credit, terms=entry.terms)
            for entry in (*recipe.sets, *recipe.crops)
            if entry.weight
        ),
    )
    write_bundle(out := out or run / "model.zip", card, quantized.network)
    if float_weights:
        networks.save_weights(model, float_weights)
    click.echo(f"Wrote {out} ({out.stat().st_size // 1000} kB).")
