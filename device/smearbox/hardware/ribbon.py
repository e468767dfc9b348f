"""Raspberry Pi's ribbon-cable cameras, through the operating system's picamera2."""

import json
import logging
import math
import os
import tempfile
from pathlib import Path
from typing import Any, cast

import cv2

from smearbox.hardware.camera import CameraError, CameraFault
from smearbox.hardware.exposure import Exposure
from smearbox.vision.detection import Picture

log = logging.getLogger(__name__)

# Binned modes that see the whole sensor. The usual 1080p modes crop it.
FULL_VIEW_MODES = {
    "imx219": (1640, 1232),
    "imx477": (2028, 1520),
    "imx708": (2304, 1296),
    "ov5647": (1296, 972),
}
# The HQ and Global Shutter cameras have a C-mount, and go on a microscope with no lens. The others keep theirs.
_WITHOUT_LENS = ("imx477", "imx296")
# These correct a lens's shading and its colour fringes.
_LENS_ALGORITHMS = {"rpi.alsc", "rpi.cac"}
_TUNING_VARIABLE = "LIBCAMERA_RPI_TUNING_FILE"
_PIPELINE_VARIABLE = "LIBCAMERA_RPI_CONFIG_FILE"
_LIBCAMERA = Path("/usr/share/libcamera")
_DEVICE_TREE = Path("/sys/firmware/devicetree/base")
_LONGEST_EXPOSURE_US = 30_000
_FRAME_US = (33_333, 100_000)
_FRAMES_TO_APPLY = 8
# In every other mode a Pi 5 blends earlier frames in, and so the film that was there before the stage moved.
_NO_DENOISING = 0
_MANUAL_FOCUS = 0
_MANUAL_MODE = 1


def ribbon_camera_numbers() -> list[int]:
    """picamera2's numbers for the attached ribbon cameras. There are none where it is not installed."""
    # Or the import would set it by its own guess, and with the wrong file libcamera finds no camera.
    if (pipeline := _LIBCAMERA / "pipeline/rpi" / _image_processor() / "rpi_apps.yaml").exists():
        os.environ.setdefault(_PIPELINE_VARIABLE, str(pipeline))
    try:
        from picamera2 import Picamera2
    except ImportError:
        return []
    return [number for number, info in enumerate(Picamera2.global_camera_info()) if "usb" not in info["Id"]]


def _image_processor() -> str:
    """libcamera's name for this board's image processor.

    picamera2 looks for a Pi 5's driver once, at import, and early in a boot that may not be loaded yet.
    """
    compatible = _DEVICE_TREE / "compatible"
    return "pisp" if compatible.exists() and b"brcm,bcm2712" in compatible.read_bytes() else "vc4"


def _steady_tuning(model: str) -> dict[str, Any]:
    """libcamera's tuning for a sensor, without what goes on adapting once exposure and white balance are locked."""
    from picamera2 import Picamera2

    folder = str(_LIBCAMERA / "ipa/rpi" / _image_processor())
    try:
        tuning: dict[str, Any] = Picamera2.load_tuning_file(f"{model}_scientific.json", dir=folder)
    except RuntimeError:
        tuning = Picamera2.load_tuning_file(f"{model}.json", dir=folder)
    if model.startswith(_WITHOUT_LENS):
        tuning["algorithms"] = [each for each in tuning["algorithms"] if _LENS_ALGORITHMS.isdisjoint(each)]
    for algorithm in tuning["algorithms"]:
        if "rpi.alsc" in algorithm:
            algorithm["rpi.alsc"]["n_iter"] = 0  # Only the measured table, and no tint fitted to each picture.
        if "rpi.contrast" in algorithm:
            algorithm["rpi.contrast"]["ce_enable"] = 0  # It would fit the tone curve to each picture's histogram.
    return tuning


def _load_steady_tuning(model: str) -> str:
    """Make libcamera use the steady tuning from now on, and return its file.

    libcamera reads a tuning only as its camera manager starts, and listing the cameras has started that. So picamera2's
    own `tuning=` comes too late. The file stays, since the manager starts again whenever the camera is reopened.
    """
    from picamera2 import Picamera2

    path = os.environ.get(_TUNING_VARIABLE, "")
    if not (path.endswith(f"-smearbox-{model}.json") and Path(path).exists()):
        tuning = _steady_tuning(model)
        with tempfile.NamedTemporaryFile("w", suffix=f"-smearbox-{model}.json", delete=False) as file:
            json.dump(tuning, file)
        path = os.environ[_TUNING_VARIABLE] = file.name
        Picamera2._cm.reset()
    return path


class RibbonSensor:
    def __init__(self, number: int, *, timeout_s: float = 3.0) -> None:
        from picamera2 import Picamera2

        self._timeout_s = timeout_s
        self._unconfirmed_us: int | None = None
        try:
            model = Picamera2.global_camera_info()[number]["Model"]
            self._camera = Picamera2(number, tuning=_load_steady_tuning(model))
        except (RuntimeError, OSError, IndexError) as error:
            raise _unusable(error) from error
        self.name = f"pi {model}"
        try:
            self._format = self._start(FULL_VIEW_MODES.get(model.split("_")[0], self._camera.sensor_resolution))
        except (RuntimeError, OSError) as error:
            self.close()
            raise _unusable(error) from error

    def capture(self, *, fresh: bool) -> Picture:
        picture, metadata = self._next(fresh=fresh)
        for _ in range(_FRAMES_TO_APPLY):
            if self._exposure_applied(metadata):
                break
            picture, metadata = self._next(fresh=False)
        else:
            log.warning("Asked for %s us of exposure, and got %s", self._unconfirmed_us, metadata.get("ExposureTime"))
        self._unconfirmed_us = None
        return cast(Picture, cv2.cvtColor(picture, cv2.COLOR_YUV2BGR_NV12)) if self._format == "NV12" else picture

    def expose(self, exposure: Exposure) -> None:
        time_us = round(min(exposure.light_us, _LONGEST_EXPOSURE_US))
        controls = self._supported(
            AeEnable=False,
            ExposureTimeMode=_MANUAL_MODE,
            AnalogueGainMode=_MANUAL_MODE,
            ExposureTime=time_us,
            AnalogueGain=max(1.0, exposure.light_us / time_us),
            AwbEnable=False,
            ColourGains=(exposure.red_gain, exposure.blue_gain),
        )
        self._camera.set_controls(controls)
        self._unconfirmed_us = controls.get("ExposureTime")

    def close(self) -> None:
        # A capture that timed out is still queued, and `close` would wait behind it for ever.
        self._camera.cancel_all_and_flush()
        self._camera.close()

    def _start(self, size: tuple[int, int]) -> str:
        # libcamera names formats by the order in a little-endian word, so RGB888 is blue, green, red in memory.
        configuration = self._camera.create_still_configuration(
            main={"size": size, "format": "RGB888"},
            sensor={"output_size": size},
            raw=None,
            buffer_count=3,
            controls=self._supported(
                FrameDurationLimits=_FRAME_US,
                NoiseReductionMode=_NO_DENOISING,
                AfMode=_MANUAL_FOCUS,
                LensPosition=0.0,
            ),
        )
        self._camera.configure(configuration)
        given: str = self._camera.camera_config["main"]["format"]  # libcamera changes it without a word.
        if given not in ("RGB888", "NV12"):
            raise RuntimeError(f"it only gives {given} pictures")
        self._camera.start()
        return given

    def _next(self, *, fresh: bool) -> tuple[Picture, dict[str, Any]]:
        try:
            request = self._camera.capture_request(wait=self._timeout_s, flush=fresh)
        except TimeoutError as error:
            raise CameraError(
                CameraFault.FROZEN, "No picture from the camera. Switch off, and check both ends of the ribbon cable."
            ) from error
        try:
            return request.make_array("main"), request.get_metadata()
        finally:
            request.release()

    def _exposure_applied(self, metadata: dict[str, Any]) -> bool:
        # A sensor rounds the time to whole lines.
        return self._unconfirmed_us is None or math.isclose(
            metadata.get("ExposureTime", 0), self._unconfirmed_us, rel_tol=0.05, abs_tol=100
        )

    def _supported(self, **controls: Any) -> dict[str, Any]:
        """The controls that this camera and this libcamera have. picamera2 raises for any other."""
        return {name: value for name, value in controls.items() if name in self._camera.camera_controls}


def _unusable(error: Exception) -> CameraError:
    return CameraError(CameraFault.UNSUPPORTED, f"The ribbon camera cannot be used: {error}")
