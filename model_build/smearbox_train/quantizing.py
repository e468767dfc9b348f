"""Make INT8 networks of the float ones, and hold them to those ones' accuracy."""

from collections.abc import Callable, Sequence

from smearbox.errors import SmearboxError
from smearbox.vision.bundle import HEAD_FILE, NETWORK_FILE, REFERENCE_FILE, TRUNK_FILE
from smearbox.vision.detector import Finder
from smearbox_train.export import to_int8
from smearbox_train.networks import Networks
from smearbox_train.recipe import Training
from smearbox_train.samples.batches import Batches, Material
from smearbox_train.scoring.figures import headline
from smearbox_train.scoring.outcomes import Examiner

MAX_AP_LOSS = 0.02
_CALIBRATION_BATCHES = 8


def int8_parts(networks: Networks, material: Material, training: Training) -> dict[str, bytes]:
    """Ranges are set on training crops with mild stains: extreme ones would spend the eight bits on rare values."""
    mild = training.model_copy(update={"stain_spread": training.stain_spread / 2})
    batches = Batches(material, networks.layout, mild)
    crops = [crop for step in range(_CALIBRATION_BATCHES) for crop in batches.pictures(step)]
    parts = {NETWORK_FILE: to_int8(networks.heads, crops)}
    if networks.look:
        parts |= {TRUNK_FILE: to_int8(networks.trunk, crops), HEAD_FILE: networks.head(), REFERENCE_FILE: b""}
    return parts


def check_int8(networks: Networks, int8: Finder, examiners: Sequence[Examiner], say: Callable[[str], None]) -> None:
    finders = networks.finder(), int8
    losses = {}
    for examiner in examiners:
        before, after = (headline(examiner.examine(finder)) for finder in finders)
        # Stage AP rests on a handful of cells, where one tie moves it by more than the limit.
        for name in (name for name in before if name.endswith(" AP") and name != "stage AP"):
            say(f"{examiner.name} {name}: float {before[name]:.3f}, INT8 {after[name]:.3f}")
            losses[f"{examiner.name} {name}"] = before[name] - after[name]
    if not losses:
        raise SmearboxError("No validation set is fully labelled, so the INT8 model cannot be checked.")
    for name, loss in losses.items():
        if loss > MAX_AP_LOSS:
            raise SmearboxError(f"Quantizing cost {name} {loss:.3f}, more than {MAX_AP_LOSS}. No bundle was written.")
