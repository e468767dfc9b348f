"""The training loop."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import cast

import cv2
import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from smearbox.errors import SmearboxError
from smearbox.vision.bundle import Layout
from smearbox.vision.decode import Floats
from smearbox_train.networks import BACKBONE, LOGITS, Networks
from smearbox_train.recipe import Recipe
from smearbox_train.samples.batches import Batches, Material
from smearbox_train.samples.mining import mine
from smearbox_train.samples.scenes import PARASITE
from smearbox_train.samples.targets import Targets
from smearbox_train.training.losses import contrastive_loss, detection_loss, look_loss, projection_head
from smearbox_train.training.optimiser import Optimiser, follow
from smearbox_train.training.peaks import peak_crops

# The learning rate rises, stays level for a share of the steps, and then falls to nothing.
_WARM_UP_STEPS, _LEVEL_SHARE = 100, 0.3


def use_threads(threads: int) -> None:
    """Call before anything else uses TensorFlow."""
    cv2.setNumThreads(1)
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)


class Trainer:
    """Trains both networks at once, on a GPU where TensorFlow finds one.

    From nothing, they have batch normalisation. Weights to `start_from` have it folded in, and go on without.
    """

    def __init__(self, recipe: Recipe, layout: Layout, start_from: Path | None = None) -> None:
        self._training, self._layout, self._pretrained = recipe.training, layout, start_from is not None
        keras.utils.set_random_seed(recipe.training.seed)
        # TensorFlow has no fast bfloat16 depthwise convolution.
        dtype = "mixed_bfloat16" if recipe.network.kind == "lite" and _has_bfloat16() else "float32"
        self._networks = Networks(recipe, layout, normalised=not start_from, dtype=dtype)
        self._average, self._result = Networks(recipe, layout, normalised=not start_from), Networks(recipe, layout)
        if start_from:
            self._networks.load(start_from)
        for average, model in zip(self._average.models, self._networks.models, strict=True):
            average.set_weights(model.get_weights())
        self._projector = projection_head(self._networks.proposer.output[BACKBONE].shape[-1])
        trained = self._networks.models + [self._projector] * bool(recipe.training.contrastive_weight)
        self._weights = [weight.value for part in trained for weight in part.trainable_weights]
        self._optimiser = Optimiser(self._weights, recipe.training.weight_decay)
        self._step: Callable[..., tf.Tensor] = tf.function(self._take_step)

    def result(self) -> Networks:
        """The running mean of the weights so far, which is the model to keep."""
        self._result.set_weights(self._average.weights())
        return self._result

    @property
    def steps_done(self) -> int:
        return int(self._optimiser.steps)

    @property
    def state(self) -> list[tf.Variable]:
        """All that a checkpoint must hold."""
        models = *self._networks.models, *self._average.models, self._projector
        return _variables(models) + list(self._optimiser.variables)

    def rounds(self, material: Material) -> Iterator[float]:
        """Train to the end, giving the mean loss after each round."""
        training = self._training
        with tqdm(total=training.steps, initial=self.steps_done, unit="step", disable=None) as progress:
            while (first := self.steps_done) < training.steps:
                if first or self._pretrained:
                    proposer = self.result().finder().proposer
                    for scenes, _ in material.sets:
                        mine(scenes, proposer)
                batches, losses = Batches(material, self._layout, training), []
                for step in range(first, min(first + training.round_steps, training.steps)):
                    pairs = batches.pairs(step) if training.contrastive_weight else None
                    losses.append(float(self._step(*batches.labelled(step), pairs, self._rate(step))))
                    progress.update()
                if not np.isfinite(losses[-1]):
                    raise SmearboxError("The training diverged. Lower the recipe's learning_rate.")
                yield float(np.mean(losses))

    def _rate(self, step: int) -> Floats:
        share = min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / self._training.steps) / (1 - _LEVEL_SHARE))
        return cast(Floats, np.array(self._training.learning_rate * share, np.float32))

    def _take_step(self, inputs: tf.Tensor, targets: Targets, pairs: tf.Tensor | None, rate: tf.Tensor) -> tf.Tensor:
        proposer, look, doubt = self._networks.proposer, self._networks.look, self._training.doubt
        with tf.GradientTape() as tape:
            outputs = proposer(inputs, training=True)
            loss = detection_loss(outputs, targets, self._layout, doubt)
            if look:
                known, seed = targets.parasite + targets.background[..., PARASITE], self._optimiser.steps
                crops, places = peak_crops(inputs, outputs, known, self._layout, tf.cast(seed, tf.int32))
                loss += look_loss(look(crops, training=True)[LOGITS], places, targets, doubt)
            if pairs is not None:
                features = proposer(pairs, training=True)[BACKBONE]
                loss += self._training.contrastive_weight * contrastive_loss(self._projector(features))
        self._optimiser.apply(tape.gradient(loss, self._weights), rate)
        follow(_variables(self._average.models), _variables(self._networks.models), self._optimiser.steps)
        return loss


def _variables(models: Iterable[keras.Model]) -> list[tf.Variable]:
    return [weight.value for model in models for weight in model.weights]


def _has_bfloat16() -> bool:
    """Whether training is on a CPU with bfloat16 instructions, which nearly halve its time."""
    cpu = Path("/proc/cpuinfo")
    return not tf.config.list_physical_devices("GPU") and cpu.exists() and "avx512_bf16" in cpu.read_text()
