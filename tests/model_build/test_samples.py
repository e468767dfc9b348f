import numpy as np
import pytest

from smearbox.exam.terms import Film
from smearbox.vision.bundle import load_bundle, shipped_path
from smearbox.vision.normalise import WHITE
from smearbox_train.samples import optics
from smearbox_train.samples.crops import cut, placing, turn
from smearbox_train.samples.scenes import CELL, PARASITE, Scene, Status, Thing
from smearbox_train.samples.targets import Slots

LAYOUT = load_bundle(shipped_path(Film.THICK)).card
SIDE_PX = 96
MIDDLE = (SIDE_PX * LAYOUT.um_per_px / 2,) * 2


def crop(status=Status.SURE, complete=(True, True), linear=None):
    """A crop around the middle of a scene whose one dark spot, at (33, 28) um, is marked."""
    picture = np.full((600, 600, 3), WHITE, np.uint8)
    picture[275:285, 325:335] = 40
    scene = Scene(picture, picture[..., 0], 0.1, [Thing(33, 28, 4, 4, PARASITE, status)], (*complete, False))
    return cut(scene, placing(np.eye(2) if linear is None else linear, (30, 30), MIDDLE), SIDE_PX, LAYOUT.um_per_px)


@pytest.mark.parametrize("seed", range(5))
def test_a_mark_stays_on_its_object_when_the_crop_is_turned(seed):
    turned = crop(linear=turn(np.random.default_rng(seed), zoom=1.2))
    darkest = np.argwhere(turned.density[..., 1] > 0.8).mean(axis=0)[::-1] + 0.5
    assert darkest * LAYOUT.um_per_px == pytest.approx(turned.things[0][:2], abs=0.1)


def test_a_class_that_is_not_complete_has_no_background():
    targets = Slots(LAYOUT, SIDE_PX).targets(crop(complete=(False, True)))
    assert not targets.background[:, PARASITE].any()
    assert targets.background[:, CELL].all()
    assert targets.kinds.sum(axis=0).tolist() == [1, 0]


def test_an_unsure_mark_is_neither_object_nor_background():
    slots = Slots(LAYOUT, SIDE_PX)
    sure, unsure = slots.targets(crop()), slots.targets(crop(Status.UNSURE))
    assert not unsure.kinds.any()
    assert not unsure.background[sure.bags[0], PARASITE].any()


def test_a_rejected_mark_is_background_even_in_a_partly_labelled_field():
    slots = Slots(LAYOUT, SIDE_PX)
    rejected = slots.targets(crop(Status.ABSENT, complete=(False, False)))
    assert rejected.background[slots.targets(crop()).bags[0], PARASITE].all()


def test_the_second_look_is_taught_a_parasite_only_around_a_sure_mark():
    slots = Slots(LAYOUT, SIDE_PX)
    sure = slots.targets(crop())
    assert sure.parasite[sure.bags[0]].all()
    assert sure.parasite.sum() < 10
    assert not any(slots.targets(crop(status)).parasite.any() for status in (Status.UNSURE, Status.ABSENT))


def test_cheap_optics_cost_contrast_and_keep_clear_glass_white():
    density = crop().density
    good = optics.through_good_optics(density)
    cheap = [optics.through_cheap_optics(density, LAYOUT.um_per_px, np.random.default_rng(seed)) for seed in range(30)]
    assert all(np.median(picture) == pytest.approx(WHITE, abs=8) for picture in cheap)
    assert np.median([picture.min() for picture in cheap]) > good.min() + 20


@pytest.mark.parametrize("seed", range(5))
def test_red_cells_are_dyed_anew_while_glass_and_a_parasite_stay(seed):
    cell, ring = np.array([0.35, 0.55, 0.2], np.float32), np.array([0.3, 0.6, 0.7], np.float32)
    film = np.array([[0 * cell, cell, 1.6 * cell, 1.6 * cell + ring]])
    glass, dyed, thick_part, parasite = optics.redye(film, cell, np.random.default_rng(seed))[0]
    assert not glass.any()
    assert dyed != pytest.approx(cell, abs=0.02)
    assert parasite - thick_part == pytest.approx(ring, abs=1e-5)
