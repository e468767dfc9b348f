"""The shipped models' float weights, which `adapt` starts from."""

from pathlib import Path

import keras

from smearbox.exam.terms import Film
from smearbox.vision.bundle import load_bundle, shipped_path
from smearbox_train import networks
from smearbox_train.recipe import recipe_of


def shipped_weights(film: Film) -> Path:
    return Path(__file__).with_name(f"{film}.npz")


def shipped_model(film: Film) -> keras.Model:
    card = load_bundle(shipped_path(film)).card
    model = networks.build(recipe_of(card), card)
    networks.load_weights(model, shipped_weights(film))
    return model
