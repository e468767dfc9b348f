"""Try a model bundle on the clinic's own reviewed fields, beside the one in use, before it reads any patient's."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from smearbox.exam.tally import Verdict
from smearbox.exam.terms import Label
from smearbox.records.pictures import Pictures
from smearbox.records.reviewed import ReviewedField
from smearbox.translations import N_
from smearbox.vision.detection import Box, Detection
from smearbox.vision.detector import Detector

MOST_FIELDS = 20

_BLANK = np.full((480, 640, 3), (225, 215, 220), np.uint8)
_BLANK_UM_PER_PX = 0.16
# The model in use chose these suspects, so it finds nearly all of them. Only a gross loss says anything.
_LEAST_SHARE, _ENOUGH_TO_JUDGE = 0.5, 4


@dataclass
class Trial:
    fields: int = 0
    confirmed: int = 0
    confirmed_found: int = 0
    rejected: int = 0
    rejected_found: int = 0
    suspects: int = 0
    cells: int = 0
    on_blank: int = 0
    total_ms: float = 0.0


def try_detector(detector: Detector, fields: Sequence[ReviewedField], pictures: Pictures) -> Trial:
    trial = Trial(on_blank=len(detector.detect(_BLANK, _BLANK_UM_PER_PX)))
    for field in fields:
        picture = cv2.imread(str(pictures.path(field.picture)))
        if picture is None:
            continue
        started = time.perf_counter()
        detections = detector.detect(np.asarray(picture, np.uint8), field.um_per_px)
        trial.total_ms += (time.perf_counter() - started) * 1000
        suspects = [detection for detection in detections if detection.label is Label.PARASITE]
        trial.fields += 1
        trial.suspects += len(suspects)
        trial.cells += len(detections) - len(suspects)
        for decision in field.decisions:
            found = any(_points_at(suspect, decision.box) for suspect in suspects)
            if decision.verdict is Verdict.CONFIRMED:
                trial.confirmed += 1
                trial.confirmed_found += found
            elif decision.verdict is Verdict.REJECTED:
                trial.rejected += 1
                trial.rejected_found += found
    return trial


def objection(new: Trial, in_use: Trial | None) -> str | None:
    """Why the new model must not be installed, as a message of the catalogues."""
    if new.on_blank:
        return N_("This model finds objects in an empty picture. It was not installed.")
    to_match = in_use.confirmed_found if in_use else new.confirmed
    if to_match >= _ENOUGH_TO_JUDGE and new.confirmed_found < _LEAST_SHARE * to_match:
        return N_("This model misses most of the parasites that your readers confirmed. It was not installed.")
    if in_use and in_use.cells >= _ENOUGH_TO_JUDGE and new.cells < _LEAST_SHARE * in_use.cells:
        return N_("This model misses most of the blood cells. It was not installed.")
    return None


def _points_at(suspect: Detection, box: Box) -> bool:
    (x, y), (left, top, width, height) = suspect.centre, box
    return left <= x <= left + width and top <= y <= top + height
