from pathlib import Path

import click

from smearbox.errors import SmearboxError
from smearbox.vision.bundle import load_bundle, pack
from smearbox.vision.detector import Detector
from smearbox_train.cli import bundle_path, class_option, data_option, labels_path, scale_option, write_bundle
from smearbox_train.datasets import read_dataset
from smearbox_train.poor_film.fitting import with_fitted_losses
from smearbox_train.recipe import recipe_of
from smearbox_train.scoring import thresholds
from smearbox_train.scoring.outcomes import Examiner


@click.command()
@click.argument("bundle", type=bundle_path)
@click.argument("labels", nargs=-1, type=labels_path)
@data_option
@scale_option
@class_option
@click.option("--poor-optics", is_flag=True, help="Degrade every field first, by a fixed test.")
@click.option("--one-look", is_flag=True, help="Score the first network alone, to see what the second adds.")
@click.option("--report", type=click.Path(file_okay=False, path_type=Path), default="report", help="Its folder.")
@click.option(
    "--calibrate",
    "calibrated",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the bundle to this file with its thresholds, rates and losses on poor film set on these fields.",
)
def evaluate(
    bundle: Path,
    labels: tuple[Path, ...],
    data: Path,
    um_per_px: float | None,
    classes: dict[str, str],
    poor_optics: bool,
    one_look: bool,
    report: Path,
    calibrated: Path | None,
) -> None:
    """Score a bundle on LABELS, or on its recipe's validation sets, and write a report with plots.

    BUNDLE is a file, or `thick` or `thin` for a shipped one.
    """
    from smearbox_train.scoring.report import write_report

    if one_look and calibrated:
        raise click.UsageError("A bundle is calibrated as the box runs it, so --calibrate does not go with --one-look.")
    loaded = load_bundle(bundle)
    card, detector = loaded.card, Detector(loaded)
    datasets = [read_dataset(path, um_per_px=um_per_px, classes=classes, film=card.film) for path in labels]
    datasets = datasets or recipe_of(card).validation_sets(data)
    if not datasets:
        raise SmearboxError("The bundle's recipe has no validation set. Name the labelled fields to score it on.")
    finder = detector.proposer if one_look else detector
    by_set = {dataset.name: Examiner(dataset, card, poor_optics=poor_optics).examine(finder) for dataset in datasets}
    if calibrated:
        card = thresholds.calibrated(card, [outcome for some in by_set.values() for outcome in some])
        trained_on = [] if labels else recipe_of(card).training_fields(data)
        card = with_fitted_losses(card, loaded.parts, [dataset.fields for dataset in datasets], click.echo, trained_on)
        write_bundle(calibrated, pack(card, loaded.parts))
    click.echo(write_report(card, by_set, report))
    click.echo(f"The report is {report / 'report.md'}.")
