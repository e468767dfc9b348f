"""Show the second look the proposer's own best peaks, so that its negatives are always the present mistakes."""

import tensorflow as tf

from smearbox.vision.bundle import Layout
from smearbox.vision.normalise import NETWORK_INPUT, WHITE

# How many peaks a step takes for each of its crops, on average. They go where the batch has its best.
_PEAKS_PER_CROP = 1.5
# Noise in the choice lets weaker peaks in, and noise in the place allows for boxes that are not centred.
_CHOICE_NOISE, _PLACE_NOISE_PX = 0.5, 1.2


def peak_crops(
    inputs: tf.Tensor, outputs: dict[str, tf.Tensor], known: tf.Tensor, layout: Layout, seed: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The crops around the best peaks whose truth is `known`, and each one's (picture, slot)."""
    assert layout.second_look
    logits, side = outputs["scores0"][..., :1], layout.second_look.side_px
    pictures, rows, columns, _ = logits.shape
    peaks = tf.reshape(logits >= tf.nn.max_pool2d(logits, 3, 1, "SAME"), [-1]) & (tf.reshape(known, [-1]) > 0.1)
    noisy = tf.reshape(logits, [-1]) + tf.random.stateless_normal(peaks.shape, (seed, 0), stddev=_CHOICE_NOISE)
    chosen = tf.math.top_k(tf.where(peaks, noisy, noisy - 1000), round(pictures * _PEAKS_PER_CROP)).indices
    picture, slot = chosen // (rows * columns), chosen % (rows * columns)

    offsets = tf.gather(tf.reshape(outputs["boxes0"], (-1, 4)), chosen)[:, 1::-1]
    centres = (tf.cast(tf.stack([slot // columns, slot % columns], 1), tf.float32) + 0.5 + offsets) * layout.heads[
        0
    ].stride
    corners = (
        tf.round(centres + tf.random.stateless_normal(centres.shape, (seed, 1), stddev=_PLACE_NOISE_PX)) - side // 2
    )
    boxes = tf.concat([corners, corners + side - 1], 1) / (inputs.shape[1] - 1)
    crops = tf.image.crop_and_resize(inputs, boxes, picture, (side, side), "nearest", float(NETWORK_INPUT[WHITE]))
    return tf.stop_gradient(crops), tf.stack([picture, slot], 1)
