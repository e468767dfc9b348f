"""Let the model look over its training fields: for what fools it, and for what nobody labelled."""

from collections.abc import Sequence

from smearbox.exam.terms import Label
from smearbox.vision.bundle import Layout
from smearbox.vision.detector import find_with
from smearbox.vision.network import Network
from smearbox_train.samples.scenes import CELL, PARASITE, Scene, Status, Thing, touches

# For each kind: from the first score a find is worth a thought, and from the second it is taken as a label.
_NOTICED = {PARASITE: 0.12, CELL: 0.2}
_BELIEVED = {PARASITE: 0.7, CELL: 0.5}
_UNMARKED_DOUBT = 0.25
_HARD_PER_SCENE = 12


def mine(scenes: Sequence[Scene], network: Network, layout: Layout, doubt_above: float) -> None:
    """Set each scene's hard negatives, and its model-labelled things where its own labels are not complete."""
    min_scores = {label: _NOTICED[kind] for kind, label in enumerate(layout.classes)}
    for scene in scenes:
        hard, guessed = [], []
        for found in find_with(network, layout, scene.view(layout.um_per_px), min_scores):
            kind = PARASITE if found.label is Label.PARASITE else CELL
            if kind == CELL and scene.complete[CELL] and found.label is Label.RBC:
                continue
            thing = Thing(*found.centre, *found.box[2:], kind)
            if any(mark.kind == kind and touches(mark, thing) for mark in scene.marked):
                continue
            doubt = doubt_above if scene.complete[kind] else _UNMARKED_DOUBT if kind == PARASITE else 0
            if not scene.complete[kind] and found.score >= _BELIEVED[kind]:
                guessed.append(thing)
            elif found.score >= doubt:
                guessed.append(thing._replace(status=Status.UNSURE))
            elif kind == PARASITE:
                hard.append(thing)
        scene.hard, scene.guessed = hard[:_HARD_PER_SCENE], guessed
