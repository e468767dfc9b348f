"""Scan one simulated slide from set-up to a suspect, in simulated time, and hold the outcome against its truth."""

from collections import Counter
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from smearbox.exam.terms import REFERENCE_CELL, STANDARD_FIELD_MM2, Film, Label
from smearbox.reading.ledger import cells_in
from smearbox.reading.slide import SlideReader
from smearbox.simulation.contents import THICK_HALF_DEPTH_UM, FilmObject, Kind
from smearbox.simulation.motorised.film import MountedFilm
from smearbox.simulation.motorised.mechanics import GRBL, SANGABOARD
from smearbox.simulation.motorised.microscope import SIZE_PX, MotorisedMicroscope, SimulatedTimer
from smearbox.station.autoscan.halts import Halted
from smearbox.station.autoscan.pilot import Field
from smearbox.station.autoscan.rig import Rig
from smearbox.station.autoscan.scan import Scan
from smearbox.station.autoscan.set_up import set_up
from smearbox.vision.calibration import Calibration
from smearbox.vision.detection import Picture
from sweeps import shipped_detector

STANDARD_FIELDS, RED_CELLS = 100, 5000
# What a Pi is taken to spend on a field's focus and place. The counting goes on beside the next move.
THINKING_S = 0.05
_SUSPECTS_VISITED = 3
_SAME_OBJECT_UM = 2.5
_KINDS = {Label.WBC: Kind.WHITE_CELL, Label.RBC: Kind.RED_CELL}


@dataclass
class Outcome:
    """`suspects` has, for each one gone to, how far off it was as a share of the frame's height, and its defocus."""

    seed: int
    board: str
    film: str
    ending: str = ""
    collided: bool = False
    set_up_s: float = 0
    scan_s: float = 0
    defocus_um: list[float] = field(default_factory=list)
    area_mm2: float = 0
    true_area_mm2: float = 0
    cells: int = 0
    true_cells: int = 0
    deep_missed_by_one_plane: int = 0
    deep_found_by_stack: int = 0
    parasites_found: int = 0
    parasites_found_twice: int = 0
    suspects: list[tuple[float, float]] = field(default_factory=list)


class Suspect(NamedTuple):
    place: complex
    rise_um: float
    true_place: complex
    true_rise_um: float
    plane: int


class Bench:
    """A microscope, a rig on it, and the box's reader as the scan's counter. It notes the truth of each picture."""

    def __init__(self, microscope: MotorisedMicroscope, timer: SimulatedTimer, standard_fields: float) -> None:
        self.microscope, self.timer, self.standard_fields = microscope, timer, standard_fields
        self.rig = Rig(microscope.motors, self._still, microscope.um_per_px, timer)
        self.film = microscope.film.film
        self.reader = SlideReader(
            shipped_detector(self.film), Calibration(um_per_px=microscope.um_per_px, frame_size=SIZE_PX)
        )
        self.cells = 0
        self.places: list[complex] = []
        self.defocus_um: list[float] = []
        self.suspects: list[Suspect] = []
        self._truths: dict[int, tuple[complex, float]] = {}

    def enough(self) -> bool:
        if self.film is Film.THIN:
            return self.cells >= RED_CELLS * self.standard_fields / STANDARD_FIELDS
        return self.reader.area_mm2 >= self.standard_fields * STANDARD_FIELD_MM2

    def count(self, field: Field) -> Future[int]:
        self.timer.sleep(THINKING_S)
        true_place, defocus_um = self._truths[id(field.shots[0].picture)]
        self.defocus_um.append(defocus_um)
        before, area_mm2 = self.cells, self.reader.area_mm2
        for plane, shot in enumerate(field.shots):
            reading = self.reader.press(shot.picture)
            self.reader.commit(reading)
            self.cells += cells_in(reading, self.film)
            for seen in reading.sightings:
                if seen.counted and seen.detection.label is Label.PARASITE:
                    place, rise_um = field.place_of(*seen.detection.centre), shot.focus_um - field.shots[0].focus_um
                    truth = place - field.place + true_place, self._truths[id(shot.picture)][1] - defocus_um
                    self.suspects.append(Suspect(place, rise_um, *truth, plane))
        if self.reader.area_mm2 > area_mm2:
            self.places.append(true_place)
        counted: Future[int] = Future()
        counted.set_result(self.cells - before)
        return counted

    def truth(self) -> tuple[float, set[FilmObject]]:
        """The area that the counted fields show, and the bodies whose centres lie on it."""
        size = self.microscope.optics.size_um
        corners = np.array(self.places) - size / 2
        edges = [np.unique([part(corners), part(corners + size)]) for part in (np.real, np.imag)]
        shown = np.zeros([len(each) - 1 for each in edges], bool)
        for start, end in zip(corners, corners + size, strict=True):
            across, down = edges[0].searchsorted([start.real, end.real]), edges[1].searchsorted([start.imag, end.imag])
            shown[slice(*across), slice(*down)] = True
        bodies = {body for corner in corners.tolist() for body in self.microscope.film.bodies(corner, size)}
        return float(np.diff(edges[0]) @ shown @ np.diff(edges[1])) / 1e6, bodies

    def _still(self) -> Picture:
        picture = self.microscope.still()
        self._truths[id(picture)] = self.microscope.place, self.microscope.defocus_um
        return picture


def scan_slide(seed: int, standard_fields: float = STANDARD_FIELDS) -> Outcome:
    """The boards take turns, and one slide in four is a thin film. Each has a microscope of its own."""
    make, film = (GRBL, SANGABOARD)[seed % 2], Film.THIN if seed % 8 >= 6 else Film.THICK
    timer = SimulatedTimer()
    microscope = MotorisedMicroscope(MountedFilm(film, seed), make, timer, seed=seed)
    bench, outcome = Bench(microscope, timer, standard_fields), Outcome(seed, make.name, film)
    try:
        scan = Scan(film, set_up(bench.rig, film))
        outcome.set_up_s = timer.monotonic()
        ending = scan.run(bench.rig, bench)
        outcome.scan_s = timer.monotonic() - outcome.set_up_s
        for index in np.random.default_rng(seed).permutation(len(bench.suspects))[:_SUSPECTS_VISITED]:
            suspect = bench.suspects[index]
            scan.go_to(bench.rig, suspect.place, suspect.rise_um)
            off = abs(microscope.place - suspect.true_place) / microscope.optics.size_um.imag
            outcome.suspects.append((off, microscope.defocus_um - suspect.true_rise_um))
        outcome.ending = ending
    except Halted as halted:
        outcome.ending = halted.halt
    outcome.collided = microscope.collided or microscope.overtravelled
    outcome.defocus_um = [round(each, 3) for each in bench.defocus_um]
    if bench.places:
        outcome.area_mm2, outcome.cells = bench.reader.area_mm2, bench.cells
        outcome.true_area_mm2, bodies = bench.truth()
        outcome.true_cells = sum(body.kind is _KINDS[REFERENCE_CELL[film]] for body in bodies)
        _count_parasites(outcome, [body for body in bodies if body.kind is Kind.PARASITE], bench.suspects)
    return outcome


def _count_parasites(outcome: Outcome, parasites: list[FilmObject], suspects: list[Suspect]) -> None:
    """Each suspect belongs to the nearest parasite, if it lies on one."""
    if not parasites:
        return
    places = np.array([complex(body.x_um, body.y_um) for body in parasites])
    times, in_best_plane = Counter[int](), set()
    for suspect in suspects:
        apart = np.abs(places - suspect.true_place)
        if apart.min() < _SAME_OBJECT_UM:
            times[int(apart.argmin())] += 1
            if not suspect.plane:
                in_best_plane.add(int(apart.argmin()))
    missed = {
        index for index, body in enumerate(parasites) if abs(body.depth_um) == THICK_HALF_DEPTH_UM
    } - in_best_plane
    outcome.deep_missed_by_one_plane, outcome.deep_found_by_stack = len(missed), len(missed & times.keys())
    outcome.parasites_found, outcome.parasites_found_twice = len(times), sum(count > 1 for count in times.values())
