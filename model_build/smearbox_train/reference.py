"""Measure an INT8 second look: the suspects that learning must keep in order, and when it may offer a stage."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from smearbox.exam.terms import Label
from smearbox.vision.detector import Detector
from smearbox.vision.matching import match
from smearbox.vision.second_look import SecondLook, reference_type
from smearbox_train.datasets.fields import LabelledField, load_picture
from smearbox_train.scoring.outcomes import Examiner

_REFERENCE_PARASITES, _REFERENCE_LOOK_ALIKES = 60, 240
_UNNAMED = "unnamed"
# A stage is offered only where it is right four times in five, and never where the others together are likelier.
_STAGES_RIGHT, _LEAST_STAGE_SHARE = 0.8, 0.5


def reference(detector: Detector, fields: Iterable[tuple[LabelledField, str | None]]) -> bytes:
    """Proposals of training fields, each field with its set's species: some of each species, and some look-alikes."""
    second, card, rng = detector.second_look, detector.bundle.card, np.random.default_rng(0)
    assert second
    by_species = defaultdict(list)
    for field, species in fields:
        finds = detector.find(
            detector.look(load_picture(field.path), field.scale), card.thresholds | {Label.PARASITE: 0}
        )
        for found, mark in match(finds, field.marks, card.film, field.scale):
            if found.look and mark and not (mark.unsure or mark.rejected):
                by_species[mark.species or species or _UNNAMED].append(found.look)
            elif found.look and (mark.rejected if mark else field.knows_all(Label.PARASITE)):
                by_species[""].append(found.look)
    rows = [
        (species.encode(), looks[index].first_score, looks[index].features)
        for species, looks in sorted(by_species.items())
        for index in rng.permutation(len(looks))[: _REFERENCE_PARASITES if species else _REFERENCE_LOOK_ALIKES]
    ]
    return np.array(rows, reference_type(len(second.head) - 1)).tobytes()


def named_species(second: SecondLook) -> bytes:
    """The reference parasites whose species is known, to go on guarding it in a network that is tuned from this one.

    A bundle holds no pictures to measure them again by. Tuning shifts each feature, but leaves it its meaning.
    """
    rows = second.reference
    return rows[~np.isin(rows["species"], (b"", _UNNAMED.encode()))].tobytes()


def stage_from(detector: Detector, examiners: Sequence[Examiner]) -> float:
    """The least share of the stages' scores from which those offered are right often enough. Above 1: never."""
    second, stages = detector.second_look, detector.bundle.card.stages
    assert second
    offers = []
    for outcome in (outcome for examiner in examiners if stages for outcome in examiner.examine(detector)):
        for found, mark in outcome.finds:
            if found.look and mark and mark.stage:
                (row,) = second.stage_shares(second.logits(found.look.features[None]))
                offers.append((row.max(), stages[row.argmax()] == mark.stage))
    shares, right = np.array(offers, float).reshape(-1, 2).T
    candidates = (share for share in np.arange(_LEAST_STAGE_SHARE, 1, 0.01).round(2) if (shares >= share).any())
    return next((float(share) for share in candidates if right[shares >= share].mean() >= _STAGES_RIGHT), 2.0)
