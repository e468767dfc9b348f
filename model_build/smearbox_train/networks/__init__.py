"""A model's float networks: the proposer, which gives `scores`, `boxes` and `stages`, and the second look."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import keras
import numpy as np
import tensorflow as tf

from smearbox.errors import SmearboxError
from smearbox.exam.terms import Film, LifeStage
from smearbox.vision.bundle import CLASSES, Layout, SecondLookLayout
from smearbox.vision.decode import LOGIT_FLOOR, Floats, Grids
from smearbox.vision.detection import Picture
from smearbox.vision.detector import Finder, Proposer
from smearbox.vision.network import Network
from smearbox.vision.normalise import NETWORK_INPUT
from smearbox.vision.second_look import SecondLook
from smearbox_train.networks import chibuta, lite
from smearbox_train.networks.layers import Convolutions, folded, weighted_layers
from smearbox_train.recipe import Recipe
from smearbox_train.samples.scenes import SPECIES

# Outputs that serve training alone: the proposer's deepest features, and the second look's logits.
BACKBONE, LOGITS = "backbone", "logits"
_PRIOR_LOGIT = -4.0
# The final logit is the mean of the two networks'.
_EACH_LOOK = 0.5
_MEASURED_PX = 64

Graph = Callable[[tf.Tensor], dict[str, tf.Tensor]]


def layout_for(recipe: Recipe, box_sizes_um: Sequence[tuple[float, float]]) -> Layout:
    thin, second_look = recipe.film is Film.THIN, None
    if look := recipe.second_look:
        second_look = SecondLookLayout(
            side_um=look.side_px * recipe.um_per_px,
            side_px=look.side_px,
            proposed_from=look.proposed_from,
            pooled=lite.pooled(look.side_px),
            first_weight=_EACH_LOOK,
            species=() if thin else SPECIES,
        )
    return Layout(
        film=recipe.film,
        classes=CLASSES[recipe.film],
        stages=tuple(LifeStage) if thin else (),
        um_per_px=recipe.um_per_px,
        heads=lite.HEADS if recipe.network.kind == "lite" else chibuta.heads_for(box_sizes_um),
        second_look=second_look,
    )


class Networks:
    """Both take pictures of any size. Their weights are saved with any batch normalisation folded in."""

    def __init__(self, recipe: Recipe, layout: Layout, *, normalised: bool = False, dtype: str = "float32") -> None:
        self.layout = layout
        keras.config.set_dtype_policy(dtype)
        self.proposer = _proposer(recipe, layout, normalised)
        self.look = _look(recipe, layout, normalised)
        keras.config.set_dtype_policy("float32")
        self.models = [model for model in (self.proposer, self.look) if model]

    def weights(self) -> dict[str, Floats]:
        return {
            f"{name}/{part}": array
            for name, model, layer in self._layers()
            for part, array in zip(("kernel", "bias"), folded(model, layer), strict=True)
        }

    def set_weights(self, weights: Mapping[str, Floats]) -> None:
        for name, _, layer in self._layers():
            layer.set_weights([weights[f"{name}/kernel"], weights[f"{name}/bias"]])

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **self.weights())

    def load(self, path: Path) -> None:
        try:
            with np.load(path) as weights:
                self.set_weights(weights)
        except (OSError, ValueError, KeyError) as error:
            raise SmearboxError(f"{path} does not hold the float weights of these networks: {error}") from error

    def heads(self, pictures: tf.Tensor) -> dict[str, tf.Tensor]:
        """The proposer as a bundle holds it."""
        return {
            name: tf.nn.relu(grid - LOGIT_FLOOR) if name.startswith("scores") else grid
            for name, grid in self.proposer(pictures).items()
            if name != BACKBONE
        }

    def trunk(self, crops: tf.Tensor) -> dict[str, tf.Tensor]:
        """The second look as a bundle holds it, without its head."""
        assert self.look
        return {name: grid for name, grid in self.look(crops).items() if name != LOGITS}

    def head(self) -> bytes:
        """The second look's head as a bundle holds it. Only learning on the box gives the finer features a part."""
        assert self.look
        trained = np.vstack(self.look.get_layer(LOGITS).get_weights())
        trained[:, 0] *= _EACH_LOOK
        finer = sum(2 * grid.shape[-1] for name, grid in self.look.output.items() if name not in (LOGITS, lite.DEEP))
        return np.pad(trained, ((finer, 0), (0, 0))).astype("<f4").tobytes()

    def finder(self) -> Finder:
        """The float networks as they are now, run by the box's own code."""
        look = self.layout.second_look
        second = SecondLook(look, self.layout.stages, _as_network(self.trunk), self.head()) if look else None
        return Finder(Proposer(_as_network(self.heads), self.layout), second)

    def multiply_adds_per_px(self) -> float:
        return _multiply_adds(self.proposer, _MEASURED_PX) / _MEASURED_PX**2

    def multiply_adds_per_look(self) -> float:
        assert self.layout.second_look
        return _multiply_adds(self.look, self.layout.second_look.side_px)

    def _layers(self) -> Iterator[tuple[str, keras.Model, keras.Layer]]:
        return (
            (f"{model.name}/{layer.name}", model, layer) for model in self.models for layer in weighted_layers(model)
        )


def _proposer(recipe: Recipe, layout: Layout, normalised: bool) -> keras.Model:
    picture = keras.Input((None, None, 3))
    if recipe.network.kind == "lite":
        deepest, features = lite.body(Convolutions(normalised=normalised), picture, recipe.network.widths)
    else:
        deepest, features = chibuta.body(Convolutions(normalised=normalised, leak=chibuta.LEAK), picture)
    outputs = {BACKBONE: deepest}
    for index, (head, feature) in enumerate(zip(layout.heads, features, strict=True)):
        for kind, count in (("scores", len(layout.classes)), ("boxes", 4), ("stages", len(layout.stages))):
            if count:
                outputs[f"{kind}{index}"] = keras.layers.Conv2D(
                    count * len(head.anchors_um),
                    1,
                    kernel_initializer=keras.initializers.RandomNormal(stddev=0.01),
                    bias_initializer=keras.initializers.Constant(_PRIOR_LOGIT if kind == "scores" else 0),
                    dtype="float32",
                    name=f"{kind}{index}",
                )(feature)
    return keras.Model(picture, outputs, name="proposer")


def _look(recipe: Recipe, layout: Layout, normalised: bool) -> keras.Model | None:
    if not (recipe.second_look and layout.second_look):
        return None
    crop, layers = keras.Input((None, None, 3)), keras.layers
    grids = lite.trunk(Convolutions(normalised=normalised), crop, recipe.second_look.widths)
    pooled = [pool()(grids[lite.DEEP]) for pool in (layers.GlobalAveragePooling2D, layers.GlobalMaxPooling2D)]
    logits = layers.Dense(
        1 + len(layout.stages) + len(layout.second_look.species),
        kernel_initializer=keras.initializers.RandomNormal(stddev=0.01),
        dtype="float32",
        name=LOGITS,
    )(layers.Concatenate()(pooled))
    return keras.Model(crop, grids | {LOGITS: logits}, name="look")


def _as_network(graph: Graph) -> Network:
    forward = tf.function(graph, input_signature=[tf.TensorSpec((None, None, None, 3))])

    def run(pictures: Sequence[Picture]) -> Grids:
        outputs = forward(np.stack([cv2.LUT(picture, NETWORK_INPUT) for picture in pictures]))
        return {name: grid.numpy() for name, grid in outputs.items()}

    return run


def _multiply_adds(model: keras.Model, side_px: int) -> float:
    layers = weighted_layers(model)
    grids = keras.Model(model.input, [layer.output for layer in layers])(np.zeros((1, side_px, side_px, 3)))
    return float(sum(np.prod((*c.kernel.shape, *grid.shape[1:-1])) for c, grid in zip(layers, grids, strict=True)))
