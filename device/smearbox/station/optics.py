"""The microscope's calibration, and the guided set-up that makes one."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from smearbox.errors import SmearboxError
from smearbox.exam.terms import Film
from smearbox.records.durable import write_durably
from smearbox.records.faults import storage_errors
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.vision.calibration import Calibration, Problem, calibrate, check_calibration
from smearbox.vision.detection import Picture
from smearbox.vision.dust import DustWatch
from smearbox.vision.scale import Scale, scale_from_micrometer, scale_from_red_cells

# Several blank frames average the sensor's noise away. One large frame has pixels enough to do that alone.
_BLANK_FRAMES, _BLANK_BYTES = 4, 30 * 2**20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Draft:
    """A set-up in the making. `problems` is None until it has been checked on a fresh field."""

    scale: Scale | None = None
    calibration: Calibration | None = None
    problems: tuple[Problem, ...] | None = None

    @property
    def passed(self) -> bool:
        return self.problems is not None and not any(problem.blocks for problem in self.problems)


class Optics:
    """`calibration` is None until the box has been set up, for a scale is never guessed. `um_per_px` overrides it."""

    def __init__(self, data_dir: Path, um_per_px: float | None = None) -> None:
        self._path = data_dir / "calibration.json"
        self.fixed = um_per_px is not None
        self.calibration = self._stored() if um_per_px is None else Calibration(um_per_px=um_per_px)
        self.draft = Draft()
        # What one slide shows of the dust on the camera serves the next.
        self.dust: defaultdict[Film, DustWatch] = defaultdict(DustWatch)

    def start_again(self) -> None:
        self.draft = Draft()

    def measure_red_cells(self, still: Callable[[], Picture]) -> None:
        self.draft = Draft(scale_from_red_cells([still()]))

    def measure_micrometer(self, still: Callable[[], Picture], division_um: float) -> None:
        self.draft = Draft(scale_from_micrometer(still(), division_um))

    def take_blank(self, still: Callable[[], Picture]) -> None:
        if self.draft.scale is None:
            raise RefusedError(Refusal.CHANGED)
        blanks = [still()]
        while len(blanks) < _BLANK_FRAMES and len(blanks) * blanks[0].nbytes < _BLANK_BYTES:
            blanks.append(still())
        self.draft = Draft(self.draft.scale, calibrate(self.draft.scale, blanks))

    def check(self, still: Callable[[], Picture]) -> None:
        if self.draft.calibration is None:
            raise RefusedError(Refusal.CHANGED)
        self.draft = replace(self.draft, problems=check_calibration(self.draft.calibration, still()))

    def save(self) -> None:
        if self.fixed or not (self.draft.passed and self.draft.calibration):
            raise RefusedError(Refusal.CHANGED)
        with storage_errors():
            write_durably(self._path, self.draft.calibration.to_json().encode())
        self.calibration, self.draft = self.draft.calibration, Draft()
        self.dust.clear()

    def _stored(self) -> Calibration | None:
        try:
            return Calibration.from_json(self._path.read_text(encoding="utf-8"))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, SmearboxError) as error:
            log.error("%s cannot be used, so the box must be set up again: %s", self._path, error)
            return None
