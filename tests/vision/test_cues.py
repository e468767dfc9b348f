import math

import cv2
import numpy as np
import pytest

from smearbox.exam.cues import Cue
from smearbox.exam.terms import Label
from smearbox.vision.cues import measure_cues
from smearbox.vision.detection import Detection
from smearbox.vision.normalise import normalise
from smearbox.vision.texture import texture_of

UM_PER_PX = 0.2


def blurs_um(across_um, down_um, level=60):
    """Of a round nucleus under a Gaussian blur: the most, and the least."""
    picture = cv2.circle(np.full((320, 320, 3), 220, np.uint8), (160, 160), 18, (level,) * 3, -1)
    picture = cv2.GaussianBlur(picture, (0, 0), sigmaX=across_um / UM_PER_PX, sigmaY=down_um / UM_PER_PX)
    view = normalise(picture, UM_PER_PX, UM_PER_PX)
    cues = measure_cues(view, texture_of(view), [Detection(Label.WBC, 0.9, (140, 140, 40, 40))], focus=0.5)
    return math.exp(cues[Cue.MOST_BLUR]), math.exp(cues[Cue.LEAST_BLUR])


@pytest.mark.parametrize("level", [60, 180])
@pytest.mark.parametrize("blur_um", [0.3, 0.5, 0.7])
def test_a_nucleus_shows_the_blur_whatever_its_stain(blur_um, level):
    assert blurs_um(blur_um, blur_um, level) == pytest.approx((blur_um, blur_um), rel=0.2)


def test_a_moving_stage_blurs_one_direction_only():
    most, least = blurs_um(0.7, 0.25)
    assert most > 0.55
    assert least < 0.4
