"""Painted slides without the daemon: a few copies of each field are read once, and dealt out again to the rules."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from advised_reader import KnownFields, ReadFilm, read_as_advised
from painted_slides import FRAME_SIZE, UM_PER_PX, USUAL_POSES, PaintedSlide, fields_of
from smearbox.exam.findings import Finding
from smearbox.exam.tally import FieldCount, Suspect
from smearbox.exam.terms import Film
from smearbox.reading.ledger import Ledger
from smearbox.reading.slide import SlideReader
from smearbox.vision.bundle import load_bundle, shipped_path
from smearbox.vision.calibration import Calibration
from smearbox.vision.detector import Detector
from smearbox.vision.matching import match

# The rules are asked after this many fields, which is about two standard fields.
_AT_A_TIME = 4
# Two copies of one suspect would not score exactly alike, and are parted by up to this much.
_TIE = 1e-6


class ReadCopy(NamedTuple):
    """A copy of a field with no parasite left in it, and the score of each that it can show, or 0 if that is missed."""

    healthy: FieldCount
    scores: dict[int, float]


@cache
def thick_detector() -> Detector:
    return Detector(load_bundle(shipped_path(Film.THICK)), threads=1)


@cache
def read_copies(thick_set: str, fault: str) -> dict[tuple[int, int], ReadCopy]:
    """The copies that the box would count, by their field and pose."""
    detector, copies = thick_detector(), {}
    performance, calibration = detector.bundle.card.performance, Calibration(um_per_px=UM_PER_PX, frame_size=FRAME_SIZE)
    for pose in range(USUAL_POSES):
        readers = [SlideReader(detector, calibration) for _ in range(2)]
        for number, field in enumerate(fields_of(thick_set)):
            infected, marks = field.frame(pose, range(len(field.parasites)), fault)
            without, within = readers[0].press(field.frame(pose, (), fault)[0]), readers[1].press(infected)
            if not without.used:
                continue
            readers[0].commit(without)
            readers[1].commit(within)
            (ledger := Ledger(Film.THICK, performance)).add_reading(without)
            suspects = [seen.detection for seen in within.proposals if not ledger.misses(seen)]
            finds = match(suspects, list(marks), Film.THICK, UM_PER_PX)
            scores = dict.fromkeys(marks.values(), 0.0) | {marks[mark]: found.score for found, mark in finds if mark}
            copies[number, pose] = ReadCopy(ledger.tally().fields[0], scores)
    return copies


def replay(slide: PaintedSlide) -> ReadFilm:
    return read_as_advised(Film.THICK, thick_detector().bundle.card.performance, _fields(slide), _AT_A_TIME)


def counted_places(slide: PaintedSlide) -> Iterator[tuple[FieldCount, list[float]]]:
    """What each place that the box counts gives when healthy, and the scores of the parasites that are left in it."""
    copies = read_copies(slide.thick_set, slide.fault)
    for place in slide.places():
        if copy := copies.get((place.field, place.pose % USUAL_POSES)):
            yield copy.healthy, [copy.scores[kept] for kept in place.kept if kept in copy.scores]


def ends_negative(infected: PaintedSlide, healthy: ReadFilm) -> bool:
    """Whether a slide that is `healthy` but for its parasites ends as a negative.

    One with a parasite that outscores a suspect of the healthy slide's review is positive, and need not be replayed.
    """
    weakest, places = healthy.assessment.best[-1].score, islice(counted_places(infected), len(healthy.tally.fields))
    if any(score > weakest + _TIE for _, scores in places for score in scores):
        return False
    return replay(infected).assessment.finding is Finding.NONE_SEEN


def _fields(slide: PaintedSlide) -> KnownFields:
    rng = np.random.default_rng([slide.seed, slide.infection])
    for healthy, left in counted_places(slide):
        scores = [score for score in left if score]
        every = np.array([*scores, *(suspect.score for suspect in healthy.suspects)])
        every -= _TIE * rng.random(len(every))
        suspects = tuple(map(Suspect, rng.integers(2**62, size=len(every)).tolist(), every.tolist()))
        yield replace(healthy, suspects=suspects), [suspect.id for suspect in suspects[: len(scores)]]
