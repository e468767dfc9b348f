import re
from collections import defaultdict

import cv2
import numpy as np
import pytest

from smearbox.exam.species import unlike_falciparum
from smearbox.exam.tally import Suspect
from smearbox.exam.terms import Film, Label
from smearbox.hardware.fakes import FakeCamera
from smearbox.vision.bundle import load_bundle, shipped_path
from smearbox.vision.detector import Detector
from smearbox.vision.matching import match
from smearbox_train.datasets import read_dataset
from smearbox_train.datasets.fields import load_picture
from stations import running

THICK = Detector(load_bundle(shipped_path(Film.THICK)))
PROMPT = "These do not look like falciparum: check the thin film."


def slides(shared_data, name):
    grouped = defaultdict(list)
    for field in read_dataset(shared_data / "thick" / name / "val.json").fields:
        grouped[field.group].append(field)
    return list(grouped.values())


def is_falciparum(slide):
    return any(mark.species == "falciparum" for field in slide for mark in field.marks)


def stain_of(slide):
    """The mean of a slide's log colours, and the matrix that gives them their spread."""
    views = (THICK.look(load_picture(field.path), field.scale) for field in slide)
    colours = np.log(np.concatenate([view.pixels[view.lit > 0][::31] for view in views]).clip(1).astype(float))
    spreads, axes = np.linalg.eigh(np.cov(colours.T))
    return colours.mean(axis=0), axes * np.sqrt(spreads) @ axes.T


def restained(picture, own, other):
    mixing = other[1] @ np.linalg.inv(own[1])
    colours = cv2.transform(np.log(picture.clip(1), dtype=np.float32), np.c_[mixing, other[0] - mixing @ own[0]])
    return cv2.convertScaleAbs(np.exp(colours)) * (picture.max(axis=2, keepdims=True) > 12)


def parasites(slide, change=lambda picture: picture):
    return [
        Suspect(0, found.score, other_species=found.other_species)
        for field in slide
        for found, mark in match(
            THICK.detect(change(load_picture(field.path)), field.scale), field.marks, Film.THICK, field.scale
        )
        if mark and mark.label is Label.PARASITE
    ]


def test_the_prompt_follows_the_species_and_not_the_stain(shared_data):
    all_slides = slides(shared_data, "four-species")
    stains = list(map(stain_of, all_slides))
    for slide, own in zip(all_slides, stains, strict=True):
        others = [
            stain for each, stain in zip(all_slides, stains, strict=True) if is_falciparum(each) != is_falciparum(slide)
        ]
        for stain in (own, others[0], others[-1]):
            found = parasites(slide, lambda picture, own=own, stain=stain: restained(picture, own, stain))
            assert len(found) >= 5
            assert unlike_falciparum(found) != is_falciparum(slide)


def test_the_prompt_is_silent_on_another_laboratorys_falciparum(shared_data):
    found = [parasites(slide) for slide in slides(shared_data, "lacuna")]
    assert sum(len(each) >= 5 for each in found) >= 5
    assert not any(map(unlike_falciparum, found))


@pytest.mark.parametrize(("shares", "expected"), [([1] * 4, False), ([1] * 4 + [None], False), ([1] * 5, True)])
def test_the_prompt_takes_five_parasites_that_the_model_saw(shares, expected):
    assert unlike_falciparum([Suspect(0, 0.9, other_species=share) for share in shares]) is expected


def test_the_advice_prompts_after_a_restart_too_and_the_form_stays_empty(shared_data, tmp_path):
    fields = max((each for each in slides(shared_data, "four-species") if not is_falciparum(each)), key=len)
    camera = FakeCamera([load_picture(fields[0].path)])
    with running(tmp_path, camera, um_per_px=fields[0].scale) as box:
        slide = box.start()
        for field in fields:
            camera.show(load_picture(field.path))
            box.press(slide)
        best = box.suspects(slide)
        box.decide(best[:4], "confirmed")
        assert "falciparum" not in box.slide["advice"]["text"]
        box.decide(best[4:5], "confirmed")
    with running(tmp_path, FakeCamera([load_picture(fields[0].path)]), um_per_px=fields[0].scale) as box:
        assert box.get(f"/slides/{slide['id']}")["advice"]["text"].endswith(PROMPT)
        page = box.client.get(f"/examinations/{slide['serial']}/sign").text
    assert PROMPT in page
    species = re.findall(r'<input[^>]*name="species"[^>]*>', page)
    assert species
    assert not any("checked" in each for each in species)
