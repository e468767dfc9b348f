"""Make the INT8 network of a float model, and hold it to the float model's accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras

from smearbox.errors import SmearboxError
from smearbox.vision.bundle import Layout
from smearbox.vision.network import Int8Network
from smearbox_train.export import to_int8
from smearbox_train.recipe import Training
from smearbox_train.samples.batches import Batches, Material
from smearbox_train.scoring.figures import headline
from smearbox_train.scoring.outcomes import Examiner, Outcome
from smearbox_train.training.trainer import float_network

MAX_AP_LOSS = 0.02
_CALIBRATION_BATCHES = 8


class AccuracyLostError(SmearboxError):
    """A new model is worse than the one that it came from."""


@dataclass(frozen=True)
class Quantized:
    """`comparison` holds each validation AP as (float, INT8), and `outcomes` are the INT8 network's."""

    network: bytes
    outcomes: list[Outcome]
    comparison: dict[str, tuple[float, float]]

    def check(self, max_loss: float = MAX_AP_LOSS) -> None:
        if not self.comparison:
            raise SmearboxError("No validation set is fully labelled, so the INT8 model cannot be checked.")
        for name, (before, after) in self.comparison.items():
            if before - after > max_loss:
                raise AccuracyLostError(
                    f"Quantizing cost {name} {before - after:.3f}, more than {max_loss}. No bundle was written."
                )


def quantize_model(
    model: keras.Model, layout: Layout, material: Material, training: Training, examiners: Sequence[Examiner]
) -> Quantized:
    """Ranges are set on training crops with mild stains: extreme ones would spend the eight bits on rare values."""
    mild = training.model_copy(update={"stain_spread": training.stain_spread / 2})
    batches = Batches(material, layout, mild)
    network = to_int8(model, [crop for step in range(_CALIBRATION_BATCHES) for crop in batches.pictures(step)])
    int8, float32 = Int8Network(network), float_network(model)
    outcomes: list[Outcome] = []
    comparison: dict[str, tuple[float, float]] = {}
    for examiner in examiners:
        found = examiner.examine(int8)
        before, after = headline(examiner.examine(float32)), headline(found)
        outcomes += found
        # Stage AP rests on a handful of cells, where one tie moves it by more than the limit.
        checked = [name for name in before if name.endswith(" AP") and name != "stage AP"]
        comparison |= {f"{examiner.name} {name}": (before[name], after[name]) for name in checked}
    return Quantized(network, outcomes, comparison)
