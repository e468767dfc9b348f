"""Let the model look over its training fields: for what fools it, and for what nobody labelled."""

import math
from collections.abc import Iterator, Sequence

from smearbox.exam.terms import Film, Label
from smearbox.vision.detector import Proposer
from smearbox_train.samples.crops import UNLABELLED_EDGE_UM
from smearbox_train.samples.scenes import CELL, PARASITE, WHITE_CELL, Scene, Status, Thing, touches

# For each kind: from the first score a find is worth a thought, and from the second it is taken as a label.
_NOTICED = {PARASITE: 0.2, CELL: 0.12, WHITE_CELL: 0.2}
_BELIEVED = {PARASITE: 0.85, CELL: 0.5, WHITE_CELL: 0.7}
_UNMARKED_DOUBT = 0.3


def mine(scenes: Sequence[Scene], proposer: Proposer) -> None:
    """Set the hard negatives of one set's scenes, and their model-labelled things where labels are missing."""
    suspects: list[tuple[float, Thing, Scene]] = []
    for scene in scenes:
        scene.hard, scene.guessed = [], []
        for score, thing in _unmarked_finds(scene, proposer):
            if proposer.layout.film is Film.THIN and thing.kind == PARASITE and _may_be_skipped(thing, scene):
                scene.guessed.append(thing._replace(status=Status.UNSURE))
            elif thing.kind == PARASITE and (scene.complete[PARASITE] or scene.missed):
                suspects.append((score, thing, scene))
            elif not scene.complete[thing.kind] and score >= _BELIEVED[thing.kind]:
                scene.guessed.append(thing)
            elif thing.kind != PARASITE or score >= _UNMARKED_DOUBT:
                scene.guessed.append(thing._replace(status=Status.UNSURE))
    # Where the labellers' misses can be counted, only that many suspects get the benefit of the doubt.
    # Believing every strong one would teach the model its own mistakes, platelets above all.
    missed = sum(s.missed / (1 - s.missed) for s in scenes for mark in s.marked if mark.kind == PARASITE)
    for rank, (score, thing, scene) in enumerate(sorted(suspects, key=lambda suspect: -suspect[0])):
        if rank < missed:
            scene.guessed = [*(scene.guessed or []), thing._replace(status=Status.UNSURE)]
        else:
            # The stronger a false suspect, the more often it is drawn.
            scene.hard += [thing] * math.ceil(12 * score**2)


def _unmarked_finds(scene: Scene, proposer: Proposer) -> Iterator[tuple[float, Thing]]:
    layout = proposer.layout
    min_scores = {label: _NOTICED[kind] for kind, label in enumerate(layout.classes)}
    for found in proposer.find(scene.view(layout.um_per_px), min_scores):
        thing = Thing(*found.centre, *found.box[2:], layout.classes.index(found.label))
        # The sets that have white cells miss some of them. Those that have red cells do not.
        if found.label is Label.RBC and scene.complete[CELL]:
            continue
        # What is marked as a parasite is no white cell, however large it has grown.
        kinds = (PARASITE, WHITE_CELL) if thing.kind == WHITE_CELL else (thing.kind,)
        if not any(mark.kind in kinds and touches(mark, thing) for mark in scene.marked):
            yield found.score, thing


def _may_be_skipped(thing: Thing, scene: Scene) -> bool:
    """Whether this could be an infected cell that has no label only because the picture's edge cuts it."""
    width, height = scene.size_um
    return not scene.uninfected and min(thing.x, thing.y, width - thing.x, height - thing.y) < UNLABELLED_EDGE_UM
