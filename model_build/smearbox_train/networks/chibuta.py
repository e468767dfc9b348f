"""The modified YOLOv3 of Chibuta and Acar (2020). docs/training.md lists what their paper leaves open."""

from collections.abc import Sequence

import cv2
import numpy as np
from keras import KerasTensor, layers

from smearbox.vision.bundle import Head
from smearbox_train.networks.layers import Convolutions, unfold
from smearbox_train.recipe import RecipeError

LEAK = 0.1
_STEM, _BOTTLENECKS = 24, (32, 64, 96, 160)
_STRIDES, _ANCHORS_PER_HEAD = (8, 16, 32), 3


def heads_for(box_sizes_um: Sequence[tuple[float, float]]) -> tuple[Head, ...]:
    """Nine anchors by k-means on the training boxes, the smallest three for the finest head."""
    count = len(_STRIDES) * _ANCHORS_PER_HEAD
    if len(box_sizes_um) < count:
        raise RecipeError(f"Choosing {count} anchors takes at least {count} labelled boxes.")
    cv2.setRNGSeed(0)
    until = cv2.TERM_CRITERIA_MAX_ITER, 50, 0
    sizes = np.log(np.array(box_sizes_um, np.float32))
    *_, centres = cv2.kmeans(sizes, count, np.zeros(0, np.int32), until, 3, cv2.KMEANS_PP_CENTERS)
    anchors = np.exp(centres[centres.sum(axis=1).argsort()]).reshape(len(_STRIDES), -1, 2).tolist()
    return tuple(
        Head.model_validate({"stride": stride, "anchors_um": some, "sigmoid_offsets": True})
        for stride, some in zip(_STRIDES, anchors, strict=True)
    )


def body(conv: Convolutions, picture: KerasTensor) -> tuple[KerasTensor, list[KerasTensor]]:
    """The deepest features, and those that the heads read, finest first."""
    levels = [conv(picture, _STEM, stride=2)]
    for width in _BOTTLENECKS:
        levels.append(_bottleneck(conv, levels[-1], width))
    x = deepest = levels[-1]
    features = [_separable(conv, x)]
    for skip in (levels[-2], levels[-3]):
        nearest_neighbours = unfold(layers.Concatenate()([x] * 4))
        x = _separable(conv, conv(layers.Concatenate()([nearest_neighbours, skip]), skip.shape[-1], kernel=1))
        features.insert(0, _separable(conv, x))
    return deepest, features


def _bottleneck(conv: Convolutions, x: KerasTensor, width: int) -> KerasTensor:
    """1x1, 3x3 at stride 2 that doubles the channels, 1x1, then a residual 3x3 and 1x1."""
    x = conv(conv.depthwise(conv(x, width // 2, kernel=1), stride=2, multiplier=2), width, kernel=1)
    return layers.Add()([x, _separable(conv, x)])


def _separable(conv: Convolutions, x: KerasTensor) -> KerasTensor:
    return conv(conv.depthwise(x), x.shape[-1], kernel=1)
