"""A microscopist's hands for the simulator: they put the slide under the objective, and move the stage."""

from smearbox.cli.daemon import Microscope
from smearbox.exam.terms import Film
from smearbox.simulation.camera import SimulatedCamera, Tour
from smearbox.simulation.slide import SimulatedSlide
from smearbox.station.bench.state import BenchState

# Further than a tour goes sideways, so that a resumed slide goes on with new film.
_RESUMING_STEP_UM = 2000


def simulated_microscope(um_per_px: float | None) -> Microscope:
    """Odd serial numbers are infected, and even ones are not."""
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
            camera.slide = SimulatedSlide(slide.film, slide.serial, parasites_per_ul=None if slide.serial % 2 else 0)
            camera.move_to(on_stage.assessed.fields * _RESUMING_STEP_UM, 0)

    return Microscope(camera, camera.um_per_px, simulated=True, on_bench=follow)
