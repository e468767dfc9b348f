"""Turn a trained run into a bundle, whose thresholds and rates are measured through the box's own detector."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from smearbox.exam.performance import OperatingPoint, Performance
from smearbox.vision.bundle import (
    FORMAT,
    REFERENCE_FILE,
    Card,
    Source,
    pack,
    unpack,
)
from smearbox.vision.detector import Detector
from smearbox_train.datasets.fields import LabelledField
from smearbox_train.poor_film.fitting import with_fitted_losses
from smearbox_train.quantizing import check_int8, int8_parts
from smearbox_train.reference import reference, stage_from
from smearbox_train.samples.material import load_material
from smearbox_train.scoring.outcomes import Examiner
from smearbox_train.scoring.thresholds import calibrated
from smearbox_train.training.runs import Run

_NOT_MEASURED = Performance(0.5, (OperatingPoint(0.5, 0, 0),), 1, 1, 1)
_MOST_REFERENCE_FIELDS = 250


def bundle_of(run: Run, data: Path, say: Callable[[str], None]) -> bytes:
    recipe, layout, networks = run.plan.recipe, run.plan.layout, run.networks()
    examiners = [Examiner(dataset, layout) for dataset in recipe.validation_sets(data)]
    parts = int8_parts(networks, load_material(recipe, data), recipe.training)
    sources, start = (*recipe.trained_sets, *recipe.trained_crops), recipe.network.start_from
    card = Card(
        **dict(layout),
        format=FORMAT,
        cell_thresholds=dict.fromkeys(layout.classes[1:], 0.5),
        performance=_NOT_MEASURED,
        multiply_adds_per_px=networks.multiply_adds_per_px(),
        recipe=recipe.model_dump(mode="json"),
        training_sets=tuple(Source(name=entry.name, credit=entry.credit, terms=entry.terms) for entry in sources),
        started_from=Source(name=Path(start).name, credit=recipe.network.start_credit) if start else None,
    )
    detector = detector_of(card, parts)
    check_int8(networks, detector, examiners, say)
    trained_on = recipe.training_fields(data)
    if layout.second_look:
        sets = zip(trained_on, recipe.trained_sets, strict=True)
        fields = [(field, entry.species) for some, entry in sets for field in _some_of(some)]
        parts[REFERENCE_FILE] = reference(detector, fields)
        measured = {"stage_from": stage_from(detector, examiners), "multiply_adds": networks.multiply_adds_per_look()}
        card = card.model_copy(update={"second_look": layout.second_look.model_copy(update=measured)})
        detector = detector_of(card, parts)
    card = calibrated(card, [outcome for each in examiners for outcome in each.examine(detector)])
    return pack(with_fitted_losses(card, parts, [each.fields for each in examiners], say, trained_on), parts)


def detector_of(card: Card, parts: Mapping[str, bytes]) -> Detector:
    return Detector(unpack(pack(card, parts)))


def _some_of(fields: Sequence[LabelledField]) -> Sequence[LabelledField]:
    return fields[:: max(-(-len(fields) // _MOST_REFERENCE_FIELDS), 1)]
