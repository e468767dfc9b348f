"""The numbers in the rules. The defaults follow WHO's SOPs 08 and 09, known through secondary sources."""

import math
from dataclasses import asdict, dataclass

from smearbox.errors import SmearboxError
from smearbox.exam.terms import Film


class ThresholdError(SmearboxError, ValueError):
    """Thresholds that no examination could follow."""


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    # Assumed for a patient whose own blood count is not known.
    white_cells_per_ul: int = 8_000
    red_cells_per_ul: int = 5_000_000

    # Counting a positive.
    short_count_cells: int = 200
    short_count_parasites: int = 100
    long_count_cells: int = 500
    thin_count_cells: int = 5_000
    crowded_per_standard_field: int = 50
    high_percent: int = 4
    very_high_percent: int = 10

    # Calling a negative. Past `most_standard_fields`, reading by eye is quicker than more film.
    negative_standard_fields: int = 100
    most_standard_fields: int = 300
    detection_limit_per_ul: int = 100

    # What is asked of the reader. A screen holds `review_size` suspects.
    review_size: int = 24
    most_screens: int = 5
    sample_size: int = 24
    few_confirmed: int = 2

    def __post_init__(self) -> None:
        values = asdict(self)
        for name, value in values.items():
            if not 0 < value < math.inf:
                raise ThresholdError(f"{name} must be above 0, not {value}.")
        for lower, upper in (
            ("short_count_cells", "long_count_cells"),
            ("high_percent", "very_high_percent"),
            ("negative_standard_fields", "most_standard_fields"),
        ):
            if values[lower] > values[upper]:
                raise ThresholdError(f"{lower} ({values[lower]}) must not exceed {upper} ({values[upper]}).")

    @property
    def deepest_review(self) -> int:
        return self.most_screens * self.review_size

    def cells_per_ul(self, film: Film) -> int:
        return self.white_cells_per_ul if film is Film.THICK else self.red_cells_per_ul


DEFAULTS = Thresholds()
