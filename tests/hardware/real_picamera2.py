"""The ribbon camera against the real picamera2 and libcamera, on a virtual camera. `make picamera2-test` runs this.

The virtual camera has no exposure or colour controls, so those are tested on the fake in test_ribbon.py.
"""

import json
import mmap
import os
import sys
import time
import weakref
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import cv2
import libcamera
import numpy as np
import pytest

from smearbox.hardware.camera import CameraError, CameraFault
from smearbox.hardware.cameras import open_camera

# Screens, encoders and file formats, which picamera2 imports and the box never uses.
UNUSED = "kms av av.video.frame simplejpeg piexif pidng.camdefs pidng.core prctl libarchive jsonschema OpenEXR"
sys.modules.update({name: MagicMock() for name in UNUSED.split()})

import picamera2  # noqa: E402
from picamera2.allocators.allocator import Allocator, Sync  # noqa: E402

BLUE_AND_RED = np.full((480, 640, 3), (200, 60, 30), np.uint8)
BLUE_AND_RED[:, 320:] = (30, 60, 200)
VIRTUAL_CAMERA = """
"Virtual0":
  supported_formats:
  - width: 640
    height: 480
    frame_rates: [30, 30]
  frames:
    path: "{folder}"
  location: "CameraLocationBack"
  model: "virtual"
"""


class MemoryAllocator(Allocator):
    """Buffers in ordinary memory, since only a Pi has the DMA heap that picamera2 takes them from."""

    def __init__(self):
        super().__init__()
        self.sync = MemorySync
        self.frame_buffers, self.mapped = {}, {}

    def allocate(self, configuration, _use_case):
        for stream in configuration:
            self.frame_buffers[stream.stream] = [self._buffer(stream) for _ in range(stream.buffer_count)]

    def buffers(self, stream):
        return self.frame_buffers[stream]

    def _buffer(self, stream):
        memory = os.memfd_create("frame")
        os.ftruncate(memory, stream.frame_size)
        luma = stream.stride * stream.size.height
        planes = [libcamera.FrameBuffer.Plane(memory, *span) for span in ((0, luma), (luma, luma // 2))]
        buffer = libcamera.FrameBuffer(planes)
        self.mapped[buffer] = mmap.mmap(memory, stream.frame_size)
        return buffer


class MemorySync(Sync):
    def __init__(self, allocator, buffer, _write):
        self._memory = allocator.mapped[buffer]

    def __enter__(self):
        return self._memory

    def __exit__(self, *_):
        pass


@pytest.fixture(scope="module", autouse=True)
def virtual_camera(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    for number in range(7):
        noise = np.random.default_rng(number).integers(0, 8, BLUE_AND_RED.shape, np.uint8)
        cv2.imwrite(str(folder / f"{number}.jpg"), BLUE_AND_RED + noise)
    configuration = Path("/usr/share/libcamera/pipeline/virtual/virtual.yaml")
    configuration.parent.mkdir(parents=True, exist_ok=True)
    configuration.write_text(VIRTUAL_CAMERA.format(folder=folder))
    tuning = Path("/usr/share/libcamera/ipa/rpi/vc4/virtual.json")
    tuning.parent.mkdir(parents=True, exist_ok=True)
    tuning.write_text(json.dumps({"version": 2.0, "algorithms": [{"rpi.alsc": {}}, {"rpi.contrast": {}}]}))
    picamera2.picamera2.DmaAllocator = MemoryAllocator
    picamera2.Picamera2._get_raw_modes = lambda _: [{"format": "NV12", "size": (640, 480)}]
    # libcamera 0.4's virtual camera leaves a frame's status uninitialised, and picamera2 drops all but good frames.
    libcamera.FrameBuffer.metadata = SimpleNamespace(status=libcamera.FrameMetadata.Status.Success, sequence=0)
    # A real sensor reports its exposure, which picamera2 needs to tell when a frame began.
    metadata = picamera2.CompletedRequest.get_metadata
    picamera2.CompletedRequest.get_metadata = lambda request: {"ExposureTime": 10_000} | metadata(request)


@pytest.fixture
def camera():
    camera = open_camera("auto")
    yield camera
    camera.close()


def test_libcamera_starts_anew_once_the_steady_tuning_is_named(camera, monkeypatch):
    """The virtual camera reads no tuning. A Pi's reads it as the manager starts."""
    monkeypatch.delenv("LIBCAMERA_RPI_TUNING_FILE", raising=False)
    started_with_the_default = weakref.ref(picamera2.Picamera2._cm.cms)
    camera.frame()
    assert started_with_the_default() is None
    tuning = json.loads(Path(os.environ["LIBCAMERA_RPI_TUNING_FILE"]).read_text())
    assert tuning["algorithms"] == [{"rpi.alsc": {"n_iter": 0}}, {"rpi.contrast": {"ce_enable": 0}}]


def test_auto_finds_the_camera_and_gives_blue_green_red(camera):
    picture = camera.frame()
    assert camera.name == "pi virtual"
    assert (picture.shape, picture.dtype) == ((480, 640, 3), np.uint8)
    assert picture[240, 100].argmax() == 0
    assert picture[240, 540].argmax() == 2


def test_a_still_is_exposed_after_the_press(camera, monkeypatch):
    stamps_ns = []
    make_array = picamera2.CompletedRequest.make_array

    def note_the_stamp(request, name):
        stamps_ns.append(request.get_metadata()["SensorTimestamp"])
        return make_array(request, name)

    monkeypatch.setattr(picamera2.CompletedRequest, "make_array", note_the_stamp)
    camera.frame()
    for _ in range(10):
        time.sleep(0.05)
        pressed_ns = time.monotonic_ns()
        camera.still()
        assert stamps_ns[-1] - 10_000_000 >= pressed_ns


def test_a_camera_that_stops_delivering_times_out_and_comes_back(camera, monkeypatch):
    camera.frame()
    with monkeypatch.context() as loose_ribbon:
        loose_ribbon.setattr(picamera2.Picamera2, "capture_request_", lambda _: (False, None))
        with pytest.raises(CameraError, match="ribbon cable") as failure:
            camera.still()
    assert failure.value.fault is CameraFault.FROZEN
    assert camera.still().shape == (480, 640, 3)
