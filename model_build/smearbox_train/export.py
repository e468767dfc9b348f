"""Convert a network to LiteRT."""

import contextlib
import io
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from smearbox.exam.terms import Film
from smearbox.vision.detection import Picture
from smearbox.vision.normalise import NETWORK_INPUT
from smearbox_train.networks import Graph, Networks, layout_for
from smearbox_train.recipe import read_recipe
from smearbox_train.weights import shipped_networks


def to_int8(network: Graph, samples: Sequence[Picture]) -> bytes:
    """A full-integer network for any picture size. The `samples` of transmittance set each tensor's range."""
    converter = _converter(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([cv2.LUT(sample, NETWORK_INPUT)[None]] for sample in samples)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return _convert(converter)


def shipped_float(film: Film) -> bytes:
    """A shipped model before quantizing, to time it."""
    return _convert(_converter(shipped_networks(film).heads))


def untrained_int8(recipe_path: Path) -> bytes:
    """A recipe's network with random weights, which take as long to run as trained ones."""
    recipe, rng = read_recipe(recipe_path), np.random.default_rng(0)
    layout = layout_for(recipe, rng.uniform(3, 12, (50, 2)).tolist())
    return to_int8(Networks(recipe, layout).heads, [rng.integers(0, 256, (64, 64, 3), np.uint8)])


def _converter(network: Graph) -> tf.lite.TFLiteConverter:
    traced = tf.function(network).get_concrete_function(tf.TensorSpec((1, None, None, 3), name="picture"))
    frozen = convert_variables_to_constants_v2(traced)
    names = sorted(traced.structured_outputs)
    named = tf.function(lambda picture: dict(zip(names, frozen(picture), strict=True)))
    signature = named.get_concrete_function(tf.TensorSpec((1, None, None, 3), name="picture"))
    return tf.lite.TFLiteConverter.from_concrete_functions([signature], tf.Module())


def _convert(converter: tf.lite.TFLiteConverter) -> bytes:
    with contextlib.redirect_stdout(io.StringIO()):
        return bytes(converter.convert())
