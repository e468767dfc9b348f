"""The shipped models' float weights, which `adapt` starts from, and those that the shipped recipes start from."""

from pathlib import Path

from smearbox.exam.terms import Film
from smearbox.vision.bundle import load_bundle, shipped_path
from smearbox_train.networks import Networks
from smearbox_train.recipe import recipe_of

FOLDER = Path(__file__).parent


def shipped_weights(film: Film) -> Path:
    return FOLDER / f"{film}.npz"


def shipped_networks(film: Film) -> Networks:
    card = load_bundle(shipped_path(film)).card
    networks = Networks(recipe_of(card), card)
    networks.load(shipped_weights(film))
    return networks
