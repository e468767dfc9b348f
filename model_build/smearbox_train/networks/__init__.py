"""The detectors' architectures. Each maps a picture to `scores`, `boxes` and `stages` for each of its heads."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from smearbox.errors import SmearboxError
from smearbox.exam.terms import Film, LifeStage
from smearbox.vision.bundle import CLASSES, Layout
from smearbox_train.networks import chibuta, lite
from smearbox_train.recipe import Recipe

BACKBONE = "backbone"
_PRIOR_LOGIT = -4.0


def layout_for(recipe: Recipe, box_sizes_um: Sequence[tuple[float, float]]) -> Layout:
    return Layout(
        film=recipe.film,
        classes=CLASSES[recipe.film],
        stages=tuple(LifeStage) if recipe.film is Film.THIN else (),
        um_per_px=recipe.um_per_px,
        heads=lite.HEADS if recipe.network.kind == "lite" else chibuta.heads_for(box_sizes_um),
    )


def build(recipe: Recipe, layout: Layout, dtype: str = "float32") -> keras.Model:
    """A network for pictures of any size. Its output BACKBONE, the deepest features, serves training alone."""
    keras.config.set_dtype_policy(dtype)
    picture = keras.Input((None, None, 3))
    deepest, features = (
        lite.body(picture, recipe.network.widths) if recipe.network.kind == "lite" else chibuta.body(picture)
    )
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
    keras.config.set_dtype_policy("float32")
    return keras.Model(picture, outputs)


def multiply_adds_per_px(model: keras.Model) -> float:
    side = 64
    convolutions = [layer for layer in model.layers if hasattr(layer, "kernel")]
    grids = keras.Model(model.input, [layer.output for layer in convolutions])(np.zeros((1, side, side, 3)))
    total = sum(np.prod(c.kernel.shape) * g.shape[1] * g.shape[2] for c, g in zip(convolutions, grids, strict=True))
    return float(total) / side**2


def save_weights(model: keras.Model, path: Path) -> None:
    with path.open("wb") as file:
        np.savez_compressed(file, *model.get_weights())


def load_weights(model: keras.Model, path: Path) -> None:
    """A class that the file's network did not have keeps the weights that it has."""
    try:
        with np.load(path) as arrays:
            weights = model.get_weights()
            for weight, saved in zip(weights, arrays.values(), strict=True):
                (weight[..., :2] if (saved.shape[-1], weight.shape[-1]) == (2, 3) else weight)[...] = saved
    except (OSError, ValueError) as error:
        raise SmearboxError(f"{path} does not hold this network's float weights: {error}") from error
    model.set_weights(weights)
