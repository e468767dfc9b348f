"""Muon for convolution kernels and Adam for the rest, with a running average of the weights.

Muon (Jordan et al. 2024) evens out the singular values of each kernel's momentum. Keras's own
leaves convolutions to Adam, and they are all that these networks have.
"""

from collections.abc import Sequence

import tensorflow as tf

_MOMENTUM, _SECOND_MOMENTUM = 0.9, 0.99
# A kernel with fewer channels is a head. Adam takes steps of a fixed size, this share of the learning rate.
_FEWEST_CHANNELS, _ADAM_PACE = 8, 0.25
_AVERAGE_STEPS = 400


class Optimiser(tf.Module):  # type: ignore[misc]
    def __init__(self, weights: Sequence[tf.Variable], weight_decay: float) -> None:
        self._weights, self._weight_decay = list(weights), weight_decay
        # Folding a normalisation leaves each channel's kernel at a size of its own, and a step is a share of that.
        self._sizes = [_channel_sizes(weight) if _is_muons(weight) else None for weight in weights]
        self.steps = tf.Variable(0.0)
        self._first = [tf.Variable(tf.zeros_like(weight)) for weight in weights]
        self._second = [tf.Variable(tf.zeros_like(weight)) for weight in weights]

    def apply(self, gradients: Sequence[tf.Tensor], rate: tf.Tensor) -> None:
        steps = self.steps.assign_add(1)
        gradients, _ = tf.clip_by_global_norm(gradients, 3.0)
        parts = zip(self._weights, gradients, self._sizes, self._first, self._second, strict=True)
        for weight, gradient, sizes, first, second in parts:
            mean = first.assign(_MOMENTUM * first + (1 - _MOMENTUM) * gradient)
            if sizes is not None:
                ahead = _MOMENTUM * mean + (1 - _MOMENTUM) * gradient
                step = sizes * _orthogonal(sizes * ahead) + self._weight_decay * weight
            else:
                square = second.assign(_SECOND_MOMENTUM * second + (1 - _SECOND_MOMENTUM) * gradient**2)
                spread = tf.sqrt(square / (1 - _SECOND_MOMENTUM**steps)) + 1e-8
                step = _ADAM_PACE * mean / (1 - _MOMENTUM**steps) / spread
            weight.assign_sub(rate * step)


def follow(averages: Sequence[tf.Variable], weights: Sequence[tf.Variable], steps: tf.Tensor) -> None:
    """Move a running average towards the weights. Early on it remembers less, since they change fast."""
    share = 1 / tf.minimum(1 + steps / 10, _AVERAGE_STEPS)
    for average, weight in zip(averages, weights, strict=True):
        average.assign_add(share * (weight - average))


def _is_muons(weight: tf.Variable) -> bool:
    return len(weight.shape) == 4 and weight.shape[-1] >= _FEWEST_CHANNELS


def _channel_sizes(kernel: tf.Variable) -> tf.Tensor:
    sizes = tf.sqrt(tf.reduce_mean(kernel**2, (0, 1, 2)))
    return tf.maximum(sizes, tf.reduce_mean(sizes) / 4)


def _orthogonal(kernel: tf.Tensor) -> tf.Tensor:
    """Newton-Schulz iterations, scaled to a root mean square of about 1."""
    x = tf.reshape(kernel, (-1, kernel.shape[-1]))
    x /= tf.norm(x) + 1e-12
    for _ in range(4):
        gram = tf.matmul(x, x, transpose_a=True)
        x = 3.4445 * x + x @ (-4.775 * gram + 2.0315 * gram @ gram)
    return tf.reshape(x, kernel.shape) * max(x.shape) ** 0.5
