"""The guided set-up, which makes the microscope's calibration: the scale, the light, and a check on a fresh field."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from smearbox.station.bench.bench import Bench
from smearbox.station.bench.optics import Optics
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.station.transactions import Transactions
from smearbox.translations import N_
from smearbox.vision.calibration import Calibration, Problem, calibrate, check_calibration
from smearbox.vision.detection import Picture
from smearbox.vision.scale import Scale, scale_from_micrometer, scale_from_red_cells

# Several blank frames average the sensor's noise away. One large frame has pixels enough to do that alone.
_BLANK_FRAMES, _BLANK_BYTES = 4, 30 * 2**20


@dataclass(frozen=True)
class SetUpDraft:
    """A set-up in the making. `problems` is None until it has been checked on a fresh field."""

    scale: Scale | None = None
    calibration: Calibration | None = None
    problems: tuple[Problem, ...] | None = None

    @property
    def passed(self) -> bool:
        return self.problems is not None and not any(problem.blocks for problem in self.problems)


class GuidedSetUp:
    """`still` takes a picture of what is under the objective now."""

    def __init__(self, transactions: Transactions, bench: Bench, optics: Optics, still: Callable[[], Picture]) -> None:
        self.draft = SetUpDraft()
        self._transactions, self._bench, self._optics, self._still = transactions, bench, optics, still

    def start_again(self) -> None:
        with self._step():
            self.draft = SetUpDraft()

    def measure_red_cells(self) -> None:
        with self._step():
            self.draft = SetUpDraft(scale_from_red_cells([self._still()]))

    def measure_micrometer(self, division_um: float) -> None:
        with self._step():
            self.draft = SetUpDraft(scale_from_micrometer(self._still(), division_um))

    def take_blank(self) -> None:
        with self._step():
            if self.draft.scale is None:
                raise RefusedError(Refusal.CHANGED)
            blanks = [self._still()]
            while len(blanks) < _BLANK_FRAMES and len(blanks) * blanks[0].nbytes < _BLANK_BYTES:
                blanks.append(self._still())
            self.draft = SetUpDraft(self.draft.scale, calibrate(self.draft.scale, blanks))

    def check(self) -> None:
        with self._step():
            if self.draft.calibration is None:
                raise RefusedError(Refusal.CHANGED)
            self.draft = replace(self.draft, problems=check_calibration(self.draft.calibration, self._still()))

    def save(self, *, reader: str) -> None:
        with self._step():
            # A second tap finds the draft saved and gone.
            if self._optics.calibration and self.draft == SetUpDraft() and not self._optics.fixed:
                return
            if self._optics.fixed or not (self.draft.passed and self.draft.calibration):
                raise RefusedError(Refusal.CHANGED)
            with self._transactions.transaction() as transaction:
                transaction.audit(reader, N_("Set up the microscope"))
                self._optics.adopt(self.draft.calibration)
            self.draft = SetUpDraft()

    @contextmanager
    def _step(self) -> Iterator[None]:
        with self._transactions.turn():
            # Whatever is under the objective now is not the patient's slide.
            self._bench.leave(None)
            yield
