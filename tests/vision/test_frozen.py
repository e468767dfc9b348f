from not_films import plain
from smearbox.vision.frozen import FrozenCameraWatch


def test_a_repeated_frame_is_noticed_and_forgiven_when_the_camera_wakes():
    watch = FrozenCameraWatch()
    assert [watch.is_frozen(plain(200)) for _ in range(6)] == [False] * 4 + [True] * 2
    assert not watch.is_frozen(plain(200, seed=1))


def test_a_stage_at_rest_is_not_a_frozen_camera():
    watch = FrozenCameraWatch()
    assert not any(watch.is_frozen(plain(200, sigma=0.5, seed=seed)) for seed in range(7))


def test_a_lamp_that_is_off_is_not_a_frozen_camera():
    watch = FrozenCameraWatch()
    assert not any(watch.is_frozen(plain(0, sigma=0)) for _ in range(7))
