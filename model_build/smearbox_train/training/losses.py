"""The proposer's loss, the second look's, and CodaMal's domain-adaptive contrastive loss."""

from collections.abc import Mapping

import keras
import tensorflow as tf

from smearbox.vision.bundle import Layout
from smearbox_train.samples.scenes import PARASITE
from smearbox_train.samples.targets import Targets

# Parasites are what matters, and cells are easy.
_KIND_WEIGHTS = (1.0, 0.4, 0.2)
_BOX_WEIGHT, _STAGE_WEIGHT = 0.5, 0.3
_TEMPERATURE = 0.1


def detection_loss(outputs: Mapping[str, tf.Tensor], targets: Targets, layout: Layout, doubt: float) -> tf.Tensor:
    logits = _by_slot(outputs, layout, "scores", len(layout.classes))
    # A thing is as found as the best slot in its bag.
    best = tf.reduce_max(tf.gather(logits, targets.bags, batch_dims=1), axis=2)
    missed = tf.reduce_sum(targets.kinds * tf.sigmoid(-best) * tf.nn.softplus(-best), (0, 1))
    doubts = doubt * targets.doubted[..., None] * tf.one_hot(PARASITE, len(layout.classes))
    false = tf.reduce_sum(
        targets.background * _undoubted(logits, doubts) * tf.sigmoid(logits) ** 2 * tf.nn.softplus(logits), (0, 1)
    )
    things = tf.reduce_sum(targets.kinds, (0, 1))
    loss = tf.reduce_sum((missed + false) / (things + 4) * _KIND_WEIGHTS[: len(layout.classes)])

    boxes = _by_slot(outputs, layout, "boxes", 4)
    if layout.heads[0].sigmoid_offsets:
        boxes = tf.concat([tf.sigmoid(boxes[..., :2]) - 0.5, boxes[..., 2:]], -1)
    errors = tf.reduce_sum(tf.abs(boxes - targets.boxes) * (0.5, 0.5, 1, 1), -1)
    loss += _BOX_WEIGHT * tf.reduce_sum(errors * targets.box_weights) / (tf.reduce_sum(targets.box_weights) + 4)

    if layout.stages:
        stages = tf.nn.log_softmax(_by_slot(outputs, layout, "stages", len(layout.stages)))
        loss -= _STAGE_WEIGHT * tf.reduce_sum(stages * targets.stages) / (tf.reduce_sum(targets.stages) + 2)
    return loss


def look_loss(logits: tf.Tensor, places: tf.Tensor, targets: Targets, doubt: float) -> tf.Tensor:
    """The second look's loss on the crops around these (picture, slot) `places`."""
    parasite, background, doubted, sorts = (
        tf.gather_nd(target, places)
        for target in (targets.parasite, targets.background[..., PARASITE], targets.doubted, targets.sorts)
    )
    logit = logits[:, 0]
    false = (1 - parasite) * background * _undoubted(logit, doubt * doubted) * tf.nn.softplus(logit)
    mistaken = -tf.reduce_sum(sorts * tf.nn.log_softmax(logits[:, 1:]), 1)
    return tf.reduce_mean(parasite * tf.nn.softplus(-logit) + false + _STAGE_WEIGHT * mistaken)


def projection_head(channels: int) -> keras.Model:
    """Maps pooled backbone features to the space in which pairs are compared. It is never exported."""
    return keras.Sequential(
        [
            keras.Input((None, None, channels)),
            keras.layers.GlobalAveragePooling2D(),
            keras.layers.Dense(256, "relu"),
            keras.layers.Dense(256, "relu"),
            keras.layers.Dense(128),
        ]
    )


def contrastive_loss(projections: tf.Tensor) -> tf.Tensor:
    """Symmetric NT-Xent (Dave et al. 2024). Row i and row i + n/2 are one region through two microscopes."""
    count = projections.shape[0]
    unit = tf.math.l2_normalize(projections, axis=1)
    likeness = tf.matmul(unit, unit, transpose_b=True) / _TEMPERATURE - 1e4 * tf.eye(count)
    twins = (tf.range(count) + count // 2) % count
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(twins, likeness))


def _undoubted(logits: tf.Tensor, doubts: tf.Tensor) -> tf.Tensor:
    """What a false suspect counts for. The surer a network is of it, the likelier it is a parasite with no label."""
    return 1 - doubts * tf.stop_gradient(tf.sigmoid(logits)) ** 2


def _by_slot(outputs: Mapping[str, tf.Tensor], layout: Layout, kind: str, values: int) -> tf.Tensor:
    grids = [outputs[f"{kind}{index}"] for index in range(len(layout.heads))]
    return tf.concat([tf.reshape(grid, (grid.shape[0], -1, values)) for grid in grids], 1)
