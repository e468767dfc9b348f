"""What libcamera's virtual camera cannot show: sensor modes and exposure. The fake follows picamera2 0.3.38."""

import json
import os
import sys
import tempfile
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from smearbox.hardware import ribbon
from smearbox.hardware.camera import CameraError, CameraFault
from smearbox.hardware.exposure import Exposure
from smearbox.hardware.ribbon import RibbonSensor, ribbon_camera_numbers

TUNING_VARIABLE = "LIBCAMERA_RPI_TUNING_FILE"
OLDER_CONTROLS = ("AeEnable", "ExposureTime", "AnalogueGain", "AwbEnable", "ColourGains", "FrameDurationLimits")


class FakePicamera2:
    def __init__(self, model="imx477", controls=OLDER_CONTROLS, gives="RGB888"):
        self.camera_properties, self.sensor_resolution = {"Model": model}, (1456, 1088)
        self.camera_controls = dict.fromkeys(controls)
        self.controls, self.gives = {}, gives
        self.loose = self.job_queued = self.closed = False
        self.unreleased = 0
        self._exposures_in_flight = deque([33_000] * 3)
        self.tuning = None
        self._cm = SimpleNamespace(reset=self._start_manager)

    def __call__(self, number, tuning=None):
        os.environ[TUNING_VARIABLE] = tuning or ""
        self.global_camera_info()
        return self

    def _start_manager(self):
        """The only moment at which libcamera reads a tuning."""
        path, model = os.environ.get(TUNING_VARIABLE), self.camera_properties["Model"]
        self.tuning = json.loads(Path(path).read_text()) if path else self.load_tuning_file(f"{model}.json")

    def load_tuning_file(self, name, dir=None):
        self.tuning_folder = dir
        if name.endswith("_scientific.json") and name != "imx477_scientific.json":
            raise RuntimeError("Tuning file not found")
        shading = {"n_iter": 100, "luminance_lut": [2.9, 1.0]}
        algorithms = [{"rpi.alsc": shading}, {"rpi.contrast": {"gamma_curve": [0, 0]}}, {"rpi.ccm": name}]
        return {"version": 2.0, "algorithms": algorithms}

    def global_camera_info(self):
        if self.tuning is None:
            self._start_manager()
        return [
            {"Id": "/base/soc/i2c0mux/i2c@1/imx477@1a"} | self.camera_properties,
            {"Id": "/base/scb/pcie@7d500000/pci@0,0/usb@0,0-1.3:1.0"},
        ]

    def create_still_configuration(self, **configuration):
        return configuration

    def configure(self, configuration):
        self.camera_config = configuration | {"main": configuration["main"] | {"format": self.gives}}
        self.controls = {}
        self.set_controls(configuration["controls"])

    def set_controls(self, controls):
        for name in controls.keys() - self.camera_controls.keys():
            raise RuntimeError(f"Control {name} is not advertised by libcamera")
        self.controls |= controls

    def start(self):
        pass

    def capture_request(self, wait, flush):
        if self.loose:
            self.job_queued = True
            raise TimeoutError
        self._exposures_in_flight.append(self.controls.get("ExposureTime", 33_000) - 7)
        exposure_us = self._exposures_in_flight.popleft()
        self.unreleased += 1
        return SimpleNamespace(
            make_array=lambda name: np.full((2, 2, 3), exposure_us // 1000, np.uint8),
            get_metadata=lambda: {"ExposureTime": exposure_us},
            release=lambda: setattr(self, "unreleased", self.unreleased - 1),
        )

    def cancel_all_and_flush(self):
        self.job_queued = False

    def close(self):
        assert not self.job_queued, "the real one would wait for ever"
        self.closed, self.tuning = True, None


@pytest.fixture
def attach(monkeypatch, tmp_path):
    monkeypatch.setenv(TUNING_VARIABLE, "")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def attach(**options):
        camera = FakePicamera2(**options)
        monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=camera))
        return camera

    return attach


@pytest.mark.parametrize(
    ("model", "size"),
    [("imx219", (1640, 1232)), ("imx477", (2028, 1520)), ("imx708_wide", (2304, 1296)), ("imx296", (1456, 1088))],
)
def test_the_whole_sensor_is_used(attach, model, size):
    camera = attach(model=model)
    RibbonSensor(0)
    assert camera.camera_config["sensor"]["output_size"] == camera.camera_config["main"]["size"] == size


@pytest.mark.parametrize("modes", [{}, {"ExposureTimeMode": 1, "AnalogueGainMode": 1}])
def test_exposure_and_colour_are_locked_with_the_controls_that_this_libcamera_has(attach, modes):
    camera = attach(controls=(*OLDER_CONTROLS, *modes))
    RibbonSensor(0).expose(Exposure(light_us=60_000, red_gain=1.5, blue_gain=2.5))
    locked = {
        "AeEnable": False,
        "AwbEnable": False,
        "ExposureTime": 30_000,
        "AnalogueGain": 2,
        "ColourGains": (1.5, 2.5),
    }
    assert camera.controls.items() >= (locked | modes).items()


@pytest.mark.parametrize(
    ("model", "start", "shading"),
    [
        ("imx477", "imx477_scientific.json", []),
        ("imx708_wide", "imx708_wide.json", [{"rpi.alsc": {"n_iter": 0, "luminance_lut": [2.9, 1.0]}}]),
    ],
)
def test_nothing_adapts_to_the_picture_and_that_outlasts_a_reopening(attach, model, start, shading):
    camera = attach(model=model, controls=(*OLDER_CONTROLS, "NoiseReductionMode"))
    for _ in range(2):
        sensor = RibbonSensor(ribbon_camera_numbers()[0])
        assert camera.tuning["algorithms"] == [
            *shading,
            {"rpi.contrast": {"gamma_curve": [0, 0], "ce_enable": 0}},
            {"rpi.ccm": start},
        ]
        assert camera.controls["NoiseReductionMode"] == 0
        sensor.close()


@pytest.mark.parametrize(("chip", "folder"), [("bcm2711", "vc4"), ("bcm2712", "pisp")])
def test_the_device_tree_says_which_boards_files_libcamera_gets(attach, monkeypatch, tmp_path, chip, folder):
    (tmp_path / "compatible").write_text(f"raspberrypi,model-b\0brcm,{chip}\0")
    pipeline = tmp_path / f"pipeline/rpi/{folder}/rpi_apps.yaml"
    pipeline.parent.mkdir(parents=True)
    pipeline.touch()
    monkeypatch.setattr(ribbon, "_DEVICE_TREE", tmp_path)
    monkeypatch.setattr(ribbon, "_LIBCAMERA", tmp_path)
    monkeypatch.setattr(os, "environ", {})
    camera = attach()
    RibbonSensor(ribbon_camera_numbers()[0])
    assert camera.tuning_folder == str(tmp_path / "ipa/rpi" / folder)
    assert os.environ["LIBCAMERA_RPI_CONFIG_FILE"] == str(pipeline)


def test_frames_exposed_before_a_change_are_passed_over(attach):
    camera = attach()
    sensor = RibbonSensor(0)
    sensor.expose(Exposure(light_us=5_500))
    assert sensor.capture(fresh=True).max() == 5
    assert camera.unreleased == 0


def test_a_loose_ribbon_is_a_fault_and_the_camera_can_still_be_closed(attach):
    camera = attach()
    sensor = RibbonSensor(0)
    camera.loose = True
    with pytest.raises(CameraError, match="ribbon cable"):
        sensor.capture(fresh=False)
    sensor.close()
    assert camera.closed


def test_another_pixel_format_is_refused_rather_than_read_in_the_wrong_order(attach):
    camera = attach(gives="XBGR8888")
    with pytest.raises(CameraError, match="XBGR8888") as failure:
        RibbonSensor(0)
    assert failure.value.fault is CameraFault.UNSUPPORTED
    assert camera.closed


def test_usb_cameras_are_left_to_video4linux(attach):
    attach()
    assert ribbon_camera_numbers() == [0]
