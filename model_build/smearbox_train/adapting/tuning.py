"""Go on training both networks of a bundle on a clinic's fields."""

from collections.abc import Sequence
from pathlib import Path

from smearbox.exam.terms import Label
from smearbox.vision.bundle import REFERENCE_FILE
from smearbox.vision.detector import Detector
from smearbox_train.bundling import detector_of
from smearbox_train.datasets.fields import LabelledField
from smearbox_train.quantizing import int8_parts
from smearbox_train.recipe import recipe_of
from smearbox_train.reference import named_species, reference
from smearbox_train.samples.batches import Material
from smearbox_train.samples.scenes import NO_STAGE, PARASITE, Scene, Thing, load_scene, stage_index, touches
from smearbox_train.training.trainer import Trainer

# The clinic's own optics are in its pictures already, so the simulator is used less than in a full training.
_TUNING = {
    "learning_rate": 0.0015,
    "weight_decay": 0,
    "cheap_optics": 0.25,
    "stain_spread": 0.7,
    "contrastive_weight": 0,
}
_ROUNDS = 3
_MARKED_WEIGHT, _UNMARKED_WEIGHT = 1.0, 0.3


def tune(former: Detector, weights: Path, fields: Sequence[LabelledField], steps: int) -> dict[str, bytes]:
    """The new bundle's parts. Its reference suspects are the clinic's own, and the former's of each species."""
    card, recipe = former.bundle.card, recipe_of(former.bundle.card)
    training = recipe.training.model_copy(update=_TUNING | {"steps": steps, "round_steps": -(-steps // _ROUNDS)})
    recipe = recipe.model_copy(update={"training": training})
    scenes = [load_scene(field, card.film, card.um_per_px) for field in fields]
    marked, unmarked = [s for s in scenes if s.marked], [s for s in scenes if not s.marked]
    material = Material([part for part in ((marked, _MARKED_WEIGHT), (unmarked, _UNMARKED_WEIGHT)) if part[0]])
    for scene in marked if card.stages else ():
        _keep_stages(scene, former)
    trainer = Trainer(recipe, card, start_from=weights)
    for _ in trainer.rounds(material):
        pass
    parts = int8_parts(trainer.result(), material, training)
    if former.second_look:
        own = reference(detector_of(card, parts), [(field, None) for field in fields])
        parts[REFERENCE_FILE] = own + named_species(former.second_look)
    return parts


def _keep_stages(scene: Scene, former: Detector) -> None:
    """Give unstaged parasites the stage that the model calls now, or it would forget stages as it learns."""
    for found in former.find(former.look(scene.transmittance, scene.um_per_px)):
        if found.label is Label.PARASITE and found.stage:
            x, y, width, height = (px * scene.um_per_px for px in (*found.centre, *found.box[2:]))
            scene.marked = [
                mark._replace(stage=stage_index(found.stage))
                if (mark.kind, mark.stage) == (PARASITE, NO_STAGE)
                and touches(mark, Thing(x, y, width, height, PARASITE))
                else mark
                for mark in scene.marked
            ]
