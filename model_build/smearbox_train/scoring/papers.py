"""The two papers' own metrics, which match boxes by overlap, from pycocotools."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from smearbox.exam.terms import Label, LifeStage
from smearbox_train.scoring.figures import fully_labelled
from smearbox_train.scoring.outcomes import JudgedField

_CLASSES = (None, *LifeStage)


def paper_metrics(outcomes: Sequence[JudgedField]) -> dict[str, float]:
    """Chibuta and Acar's for parasites, and CodaMal's, which is a mean over the stages where they are labelled."""
    complete = fully_labelled(outcomes, Label.PARASITE)
    marks = [mark for outcome in complete for mark in outcome.marks(Label.PARASITE)]
    if not marks:
        return {}
    return {
        "11-point AP at IoU 0.3": _coco_ap(complete, iou=0.3, points=11, by_stage=False),
        "mAP at IoU 0.5": _coco_ap(complete, iou=0.5, points=101, by_stage=all(mark.stage for mark in marks)),
    }


def _coco_ap(outcomes: Sequence[JudgedField], *, iou: float, points: int, by_stage: bool) -> float:
    truth, found = [], []
    for image, outcome in enumerate(outcomes):
        truth += [(image, mark.box, mark.stage, 1.0) for mark in outcome.marks(Label.PARASITE)]
        found += [(image, d.box, d.stage, d.score) for d, _ in outcome.of(Label.PARASITE)]
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(*(_coco(boxes, len(outcomes), by_stage) for boxes in (truth, found)), "bbox")
        settings = evaluation.params
        settings.iouThrs, settings.recThrs = np.array([iou]), np.linspace(0, 1, points)
        settings.areaRng, settings.maxDets = [[0, np.inf]], [1000]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"]
    return float(precision[precision >= 0].mean())


def _coco(boxes: Sequence[tuple[Any, ...]], images: int, by_stage: bool) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(images)],
        "categories": [{"id": index} for index in range(len(_CLASSES))],
        "annotations": [
            {
                "id": number,
                "image_id": image,
                "category_id": _CLASSES.index(stage if by_stage else None),
                "bbox": list(box),
                "area": box[2] * box[3],
                "score": score,
                "iscrowd": 0,
            }
            for number, (image, box, stage, score) in enumerate(boxes, 1)
        ],
    }
    coco.createIndex()
    return coco
