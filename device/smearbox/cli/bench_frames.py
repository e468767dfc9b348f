"""The box's own work on a frame, set up to be timed."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2

from smearbox.cli.bench_timing import TOTAL, Times, Trial, warmed
from smearbox.errors import SmearboxError
from smearbox.exam.terms import Film
from smearbox.reading.outcome import Reading
from smearbox.reading.slide import SlideReader
from smearbox.simulation.camera import SimulatedCamera, Tour
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.bundle import load_bundle, shipped_path
from smearbox.vision.calibration import Calibration
from smearbox.vision.detection import Picture
from smearbox.vision.detector import Detector

STAGES = ("gates", "registration", "normalising", "network", "decoding", "second_look")
TIME_HEADINGS = (
    "Median ms",
    "95th percentile",
    *(step.replace("_", " ").capitalize() for step in STAGES),
    "G multiply-adds/s",
)
FIELDS_TIMED = 10
# A frame's time with the marking of its film as covered, which follows its detections and its storing.
WITH_COVERING = "with covering"


@dataclass(frozen=True)
class CameraFormat:
    width_px: int
    height_px: int
    um_per_px: float

    def __str__(self) -> str:
        return f"{self.width_px} x {self.height_px}"

    def size_at(self, um_per_px: float, multiple: int = 1) -> tuple[int, int]:
        """The same film at another scale, padded to a multiple."""
        width, height = (round(side * self.um_per_px / um_per_px) for side in (self.width_px, self.height_px))
        return width + -width % multiple, height + -height % multiple

    def looking_at(self, film: Film, seed: int = 0) -> SimulatedCamera:
        return SimulatedCamera(
            SimulatedSlide(film, seed),
            width_px=self.width_px,
            height_px=self.height_px,
            um_per_px=self.um_per_px,
            tour=Tour.FIELD_BY_FIELD,
        )


WEBCAM, PI_HQ = CameraFormat(640, 480, 0.16), CameraFormat(2028, 1520, 0.062)


class TimedModel:
    """A shipped model behind one sensor."""

    def __init__(self, film: Film, sensor: CameraFormat, threads: int = 1) -> None:
        self.film, self.sensor, self.threads = film, sensor, threads
        self.detector = Detector(load_bundle(shipped_path(film)), threads=threads)

    def new_reader(self) -> SlideReader:
        frame_size = self.sensor.width_px, self.sensor.height_px
        return SlideReader(self.detector, Calibration(um_per_px=self.sensor.um_per_px, frame_size=frame_size))

    def presses(self, fields: Sequence[Picture]) -> Trial:
        """One press after another on a slide. A field that is set aside costs little, so only used ones are timed."""

        def endlessly() -> Iterator[dict[str, float]]:
            while True:
                reader, used = self.new_reader(), 0
                for picture in fields:
                    reading, ms = self.read(reader, picture)
                    if reading.used:
                        used += 1
                        yield ms | {step: getattr(reading.timings, f"{step}_ms") for step in STAGES}
                if not used:
                    raise SmearboxError(f"None of the {self.film} fields was usable, so there is nothing to time.")

        return warmed(endlessly().__next__)

    def read(self, reader: SlideReader, picture: Picture, *, moving: bool = False) -> tuple[Reading, dict[str, float]]:
        """A frame's reading, and its milliseconds up to the detections (TOTAL) and WITH_COVERING."""
        cv2.setNumThreads(self.threads)
        started = time.perf_counter()
        reading = reader.sweep(picture) if moving else reader.press(picture)
        read = time.perf_counter()
        reader.commit(reading)
        total, covered = (read - started) * 1000, (time.perf_counter() - started) * 1000
        return reading, {TOTAL: total, WITH_COVERING: covered}

    def cells(self, times: Times) -> list[str]:
        """A table row under TIME_HEADINGS."""
        card = self.detector.bundle.card
        width, height = self.sensor.size_at(card.um_per_px)
        rate = card.multiply_adds_per_px * width * height / times.median("network") / 1e6
        return [*times.cells(), *(f"{times.median(step):.1f}" for step in STAGES), f"{rate:.0f}"]


def simulated_fields(film: Film, sensor: CameraFormat) -> list[Picture]:
    camera = sensor.looking_at(film)
    return [camera.still() for _ in range(FIELDS_TIMED)]
