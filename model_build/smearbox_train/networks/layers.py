"""The convolution that every network is made of, and its weights with the batch normalisation folded in."""

from itertools import count
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers

from smearbox.vision.decode import Floats

_NORMALISATION = "-normalisation"


class Convolutions:
    """Makes a network's convolutions, and numbers them. They are `normalised` only to be trained from nothing."""

    def __init__(self, *, normalised: bool, leak: float = 0) -> None:
        self._normalised, self._leak, self._numbers = normalised, leak, count()

    def __call__(self, x: KerasTensor, width: int, *, kernel: int = 3, stride: int = 1) -> KerasTensor:
        return self._apply(x, layers.Conv2D, width, kernel, stride, "same", kernel_initializer="he_normal")

    def depthwise(self, x: KerasTensor, *, stride: int = 1, multiplier: int = 1) -> KerasTensor:
        return self._apply(x, layers.DepthwiseConv2D, 3, stride, "same", depth_multiplier=multiplier)

    def residual(self, x: KerasTensor) -> KerasTensor:
        return layers.Add()([x, self(x, x.shape[-1])])

    def _apply(self, x: KerasTensor, layer: type[layers.Layer], *shape: Any, **options: Any) -> KerasTensor:
        name = str(next(self._numbers))
        x = layer(*shape, use_bias=not self._normalised, name=name, **options)(x)
        if self._normalised:
            x = layers.BatchNormalization(momentum=0.95, name=name + _NORMALISATION)(x)
        return layers.LeakyReLU(self._leak)(x) if self._leak else layers.Activation("relu")(x)


def unfold(x: KerasTensor) -> KerasTensor:
    """Spread each cell's channels over two by two cells. Unlike a resize, XNNPACK runs this at any picture size."""
    return layers.Lambda(lambda grid: tf.nn.depth_to_space(grid, 2), (None, None, x.shape[-1] // 4))(x)


def weighted_layers(model: keras.Model) -> list[layers.Layer]:
    return [layer for layer in model.layers if hasattr(layer, "kernel")]


def folded(model: keras.Model, layer: layers.Layer) -> tuple[Floats, Floats]:
    """The kernel and the bias that do in one step what a layer and its normalisation do."""
    if layer.use_bias:
        return layer.kernel.numpy(), layer.bias.numpy()
    kernel, normalisation = layer.kernel.numpy(), model.get_layer(layer.name + _NORMALISATION)
    scale, shift, mean, variance = normalisation.get_weights()
    gain = scale / np.sqrt(variance + normalisation.epsilon)
    return kernel * gain.reshape(-1, kernel.shape[-1]), shift - mean * gain
