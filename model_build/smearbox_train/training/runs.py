"""A run: the folder that holds one recipe's checkpoint, log and weights."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from smearbox.errors import SmearboxError
from smearbox.vision.bundle import Layout
from smearbox_train import weights
from smearbox_train.networks import Networks, layout_for
from smearbox_train.recipe import Recipe, RecipeError
from smearbox_train.samples.material import load_material
from smearbox_train.samples.scenes import Status
from smearbox_train.scoring.figures import headline
from smearbox_train.scoring.outcomes import Examiner
from smearbox_train.training.trainer import Trainer

_PLAN, _CHECKPOINT, _WEIGHTS, _LOG = "plan.json", "checkpoint.npz", "weights.npz", "log.jsonl"


class RunPlan(BaseModel):
    recipe: Recipe
    layout: Layout


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def plan(self) -> RunPlan:
        if not (self.folder / _WEIGHTS).exists():
            raise SmearboxError(f"{self.folder} holds no trained weights. Run `smearbox-train train` first.")
        return RunPlan.model_validate_json((self.folder / _PLAN).read_bytes())

    def networks(self) -> Networks:
        """The float networks as of the last finished round."""
        plan = self.plan
        networks = Networks(plan.recipe, plan.layout)
        networks.load(self.folder / _WEIGHTS)
        if (start := _starting_weights(plan.recipe)) and (share := plan.recipe.network.tuned_share) < 1:
            trained = networks.weights()
            networks.load(start)
            networks.set_weights({name: at + share * (trained[name] - at) for name, at in networks.weights().items()})
        return networks

    def train(self, recipe: Recipe, data: Path, say: Callable[[str], None]) -> None:
        """Train, or go on from the last finished round."""
        checkpoint = self.folder / _CHECKPOINT
        if checkpoint.exists() and _trained_part(self.plan.recipe) != _trained_part(recipe):
            raise SmearboxError(f"{self.folder} holds a run of another recipe. Delete it, or name another folder.")
        material = load_material(recipe, data)
        marked = [thing for scene in material.scenes for thing in scene.marked if thing.status <= Status.LOOSE]
        if not marked:
            raise RecipeError("None of the recipe's sets has a labelled object to train on.")
        layout = layout_for(recipe, [(t.width, t.height) for t in marked if t.status is Status.SURE])
        examiners = [Examiner(dataset, layout) for dataset in recipe.validation_sets(data)]
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / _PLAN).write_text(RunPlan(recipe=recipe, layout=layout).model_dump_json(indent=1))
        trainer = Trainer(recipe, layout, _starting_weights(recipe))
        if checkpoint.exists():
            with np.load(checkpoint) as saved:
                for variable, value in zip(trainer.state, saved.values(), strict=True):
                    variable.assign(value)
            say(f"Resuming at step {trainer.steps_done}.")
        started_s = time.process_time()
        for loss in trainer.rounds(material):
            self._save(trainer)
            finder = trainer.result().finder()
            figures = {examiner.name: headline(examiner.examine(finder)) for examiner in examiners}
            spent_s, started_s = time.process_time() - started_s, time.process_time()
            entry = {"step": trainer.steps_done, "loss": round(loss, 4), "cpu_s": round(spent_s), "val": figures}
            with (self.folder / _LOG).open("a") as log:
                print(json.dumps(entry), file=log)
            say(f"step {trainer.steps_done}/{recipe.training.steps}  loss {loss:.3f}  {spent_s:.0f} core-s")
            for name, values in figures.items():
                say(f"  {name}: " + ", ".join(f"{key} {value:.3f}" for key, value in values.items()))

    def _save(self, trainer: Trainer) -> None:
        # Renamed into place, so that a kill leaves the last round whole.
        partial = self.folder / "partial.npz"
        trainer.result().save(partial)
        partial.replace(self.folder / _WEIGHTS)
        np.savez(partial, *(variable.numpy() for variable in trainer.state))
        partial.replace(self.folder / _CHECKPOINT)


def _starting_weights(recipe: Recipe) -> Path | None:
    return weights.FOLDER / start if (start := recipe.network.start_from) else None


def _trained_part(recipe: Recipe) -> dict[str, object]:
    """What is left out here may change without training again."""
    return recipe.model_dump(
        exclude={
            "network": {"tuned_share"},
            "second_look": {"proposed_from"},
            "min_recall": True,
            "most_false_per_mm2": True,
        }
    )
