"""USB cameras, through OpenCV's Video4Linux back end."""

import time
from pathlib import Path
from typing import cast

import cv2

from smearbox.hardware.camera import CameraError, CameraFault
from smearbox.hardware.exposure import Exposure
from smearbox.vision.detection import Picture

VIDEO_DEVICES = Path("/sys/class/video4linux")

_BUFFERS = 2
_MANUAL_EXPOSURE = 1  # V4L2_EXPOSURE_MANUAL
_EXPOSURE_UNIT_US = 100
# Between a halogen lamp and a white LED.
_NEUTRAL_K = 4500
_LARGER_THAN_ANY = (16384, 16384)
_WIDEST_PX = 2600


def usb_camera_numbers(devices: Path = VIDEO_DEVICES) -> list[int]:
    """The N of each USB camera's /dev/videoN. A Pi's own video nodes, and cameras' metadata nodes, are left out."""
    return sorted(
        int(node.name.removeprefix("video"))
        for node in devices.glob("video*")
        if (node / "device/subsystem").resolve().name == "usb" and _is_first_node(node)
    )


def _is_first_node(node: Path) -> bool:
    try:
        return (node / "index").read_text().strip() == "0"
    except OSError:  # Unplugged just now.
        return False


class UsbSensor:
    def __init__(self, number: int) -> None:
        self.name = f"usb:{number}"
        self._exposure_ms = 0.0
        # OpenCV logs a warning for each attempt on a missing device, and this is tried every second.
        if not Path(f"/dev/video{number}").exists():
            raise _missing()
        self._video = cv2.VideoCapture(number, cv2.CAP_V4L2)
        if not self._video.isOpened():
            raise CameraError(
                CameraFault.MISSING, f"The camera {self.name} cannot be opened. Close any other program that uses it."
            )
        # USB 2 carries a large uncompressed picture only a few times a second.
        self._video.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        self._video.set(cv2.CAP_PROP_BUFFERSIZE, _BUFFERS)
        self._choose_full_view()
        self._video.set(cv2.CAP_PROP_AUTO_WB, 0)
        self._video.set(cv2.CAP_PROP_AUTOFOCUS, 0)
        self._manual = self._video.set(cv2.CAP_PROP_AUTO_EXPOSURE, _MANUAL_EXPOSURE)

    def capture(self, *, fresh: bool) -> Picture:
        asked_ms = time.monotonic() * 1000
        # The driver stamps frames by the monotonic clock. Without stamps, this still empties the queue.
        for _ in range(_BUFFERS + 2):
            if not self._video.grab():
                raise _missing()
            if not fresh or self._video.get(cv2.CAP_PROP_POS_MSEC) - self._exposure_ms >= asked_ms:
                break
        decoded, picture = self._video.retrieve()
        if not decoded:
            raise CameraError(CameraFault.UNREADABLE, "The camera sent a damaged picture. Check its USB cable.")
        return cast(Picture, picture)

    def expose(self, exposure: Exposure) -> None:
        # A USB camera has no colour gains, only the lamp's temperature: a lower one gives less red and more blue.
        # The driver keeps it within the camera's range.
        self._video.set(
            cv2.CAP_PROP_WB_TEMPERATURE, round(_NEUTRAL_K * (exposure.red_gain / exposure.blue_gain) ** 0.5)
        )
        if self._manual:
            self._video.set(cv2.CAP_PROP_EXPOSURE, max(1, round(exposure.light_us / _EXPOSURE_UNIT_US)))
            self._exposure_ms = exposure.light_us / 1000

    def close(self) -> None:
        self._video.release()

    def _choose_full_view(self) -> None:
        """Smaller modes often crop the sensor, so take the largest, or a half of it with the same shape."""
        width, height = self._ask_for(*_LARGER_THAN_ANY)
        if width > _WIDEST_PX and self._ask_for(width // 2, height // 2) != (width // 2, height // 2):
            self._ask_for(width, height)

    def _ask_for(self, width: int, height: int) -> tuple[int, int]:
        """The driver answers with the nearest size that it has."""
        self._video.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        self._video.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        return int(self._video.get(cv2.CAP_PROP_FRAME_WIDTH)), int(self._video.get(cv2.CAP_PROP_FRAME_HEIGHT))


def _missing() -> CameraError:
    return CameraError(CameraFault.MISSING, "No picture from the camera. Check its USB cable.")
