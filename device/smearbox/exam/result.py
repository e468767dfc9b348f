"""What a microscopist signs. They outrank the box, but may not claim its word for what it did not find."""

from dataclasses import dataclass
from enum import StrEnum

from smearbox.exam.terms import Film, LifeStage


class Outcome(StrEnum):
    POSITIVE = "positive"
    GAMETOCYTES_ONLY = "gametocytes-only"
    NEGATIVE = "negative"
    INVALID = "invalid"

    @property
    def has_parasites(self) -> bool:
        return self in (Outcome.POSITIVE, Outcome.GAMETOCYTES_ONLY)


class Method(StrEnum):
    BOX = "box"
    EYE = "eye"
    BOTH = "both"


class Species(StrEnum):
    FALCIPARUM = "falciparum"
    VIVAX = "vivax"
    OVALE = "ovale"
    MALARIAE = "malariae"
    KNOWLESI = "knowlesi"
    UNDETERMINED = "undetermined"


class Gametocytes(StrEnum):
    NOT_ASSESSED = "not-assessed"
    SEEN = "seen"
    NOT_SEEN = "not-seen"


@dataclass(frozen=True)
class HandCount:
    """Asexual parasites, against white cells on a thick film and red cells on a thin one."""

    parasites: int
    cells: int


@dataclass(frozen=True)
class Result:
    """What a reader says of a slide. `film` is the one that it was read on, and `reason` why it is invalid."""

    outcome: Outcome
    method: Method
    film: Film
    species: tuple[Species, ...] = ()
    stages: tuple[LifeStage, ...] = ()
    gametocytes: Gametocytes = Gametocytes.NOT_ASSESSED
    hand_count: HandCount | None = None
    count_pending: bool = False
    reason: str = ""

    @property
    def has_unstaged_asexual(self) -> bool:
        """Whether this is a positive whose stages name gametocytes alone, though it reports asexual parasites too."""
        return self.outcome is Outcome.POSITIVE and self.stages == (LifeStage.GAMETOCYTE,)
