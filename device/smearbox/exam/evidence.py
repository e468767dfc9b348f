"""All that the box knows of an examination when its result is signed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from smearbox.exam.assessment import Assessment
from smearbox.exam.opinions import PlacedOpinion
from smearbox.exam.terms import Film, LifeStage
from smearbox.exam.thresholds import DEFAULTS, Thresholds


@dataclass(frozen=True)
class Evidence:
    """`films` are those that the box read. A blind second read has none of this.

    `unsure` counts the suspects with a "?", and `unread_files` the photos and videos that signing would delete.
    `density_promised`: the result in force has a density, or its count is pending.
    `excuses_check`: this is a demo, or the result in force already gives the box's word alone for the same outcome.
    """

    films: Sequence[Assessment] = ()
    opinions: Sequence[PlacedOpinion] = ()
    confirmed_ids: Collection[int] = ()
    unsure: int = 0
    unread_files: int = 0
    density_promised: bool = False
    excuses_check: bool = False
    blood_count: Mapping[Film, float | None] = field(default_factory=dict)
    thresholds: Thresholds = DEFAULTS

    @property
    def gametocytes(self) -> int:
        return sum(film.gametocytes for film in self.films)

    @property
    def asexual(self) -> int:
        return sum(film.confirmed for film in self.films) - self.gametocytes

    @property
    def stages(self) -> set[LifeStage]:
        return {stage for film in self.films for stage in film.stages}

    @property
    def needs_review(self) -> bool:
        return any(film.needs_review for film in self.films)

    @property
    def rules_out_asexual(self) -> bool:
        """Whether the thick film is free of asexual parasites, with none found or in doubt on the thin one."""
        return any(film.rules_out_asexual for film in self.films) and not self.asexual and not self.needs_review

    @property
    def may_clear_alone(self) -> bool:
        """Whether the box's limit has been checked on this microscope, so that its word needs no reader's eye."""
        return self.excuses_check or any(film.limit_checked for film in self.films if film.film is Film.THICK)

    def cells_per_ul(self, film: Film) -> float:
        return self.blood_count.get(film) or self.thresholds.cells_per_ul(film)
