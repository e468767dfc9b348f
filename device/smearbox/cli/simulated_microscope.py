"""A microscopist's hands for the simulator: they put the slide under the objective, and move the stage."""

import time

from smearbox.cli.daemon import Microscope
from smearbox.exam.terms import Film
from smearbox.hardware.motors.boards import Board
from smearbox.records.slides import Slide
from smearbox.simulation.camera import SimulatedCamera, Tour
from smearbox.simulation.motorised.film import MountedFilm
from smearbox.simulation.motorised.following import FollowedBoard
from smearbox.simulation.motorised.mechanics import GRBL
from smearbox.simulation.motorised.microscope import MotorisedMicroscope, SimulatedTimer
from smearbox.simulation.slide import SimulatedSlide
from smearbox.station.bench.state import BenchState
from smearbox.station.motors.drive import NamedMotors

# Further than a tour goes sideways, so that a resumed slide goes on with new film.
_RESUMING_STEP_UM = 2000
# Simulated motors run ten times as fast as real ones, so that a scan can be watched to its end.
_REAL_S = 0.1


def simulated_microscope(um_per_px: float | None) -> Microscope:
    camera = SimulatedCamera(
        SimulatedSlide(Film.THICK), width_px=800, height_px=600, um_per_px=um_per_px or 0.16, frame_interval_s=0.03
    )
    mounted = None

    def follow(bench: BenchState) -> None:
        nonlocal mounted
        on_stage = bench.on_stage
        camera.tour = Tour.SWEEP if on_stage and on_stage.sweeping else Tour.FIELD_BY_FIELD
        if on_stage and (slide := on_stage.assessed.slide).id != mounted:
            mounted = slide.id
            camera.slide = SimulatedSlide(slide.film, slide.serial, parasites_per_ul=_parasites_per_ul(slide))
            camera.move_to(on_stage.assessed.fields * _RESUMING_STEP_UM, 0)

    return Microscope(camera, camera.um_per_px, simulated=True, on_bench=follow)


def motorised_microscope(board: Board | None) -> Microscope:
    """With motors of its own, or with a stage that makes every move of a real `board`."""
    timer = SimulatedTimer(_REAL_S)
    camera = MotorisedMicroscope(MountedFilm(Film.THICK, 0), GRBL, timer)
    mounted = None

    def follow(bench: BenchState) -> None:
        nonlocal mounted
        if bench.on_stage and (slide := bench.on_stage.assessed.slide).id != mounted:
            mounted = slide.id
            camera.mount(MountedFilm(slide.film, slide.serial, parasites_per_ul=_parasites_per_ul(slide)))

    if board:
        motors = NamedMotors(f"sim on {board}", lambda: FollowedBoard(board.open(), camera.motors, timer), time)
    else:
        motors = NamedMotors("sim", lambda: camera.motors, timer)
    return Microscope(camera, camera.um_per_px, simulated=True, on_bench=follow, motors=motors)


def _parasites_per_ul(slide: Slide) -> float | None:
    """Odd serial numbers are infected, and even ones are not."""
    return None if slide.serial % 2 else 0
