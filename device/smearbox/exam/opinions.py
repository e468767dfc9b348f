"""An expert's second opinion on some of a slide's suspects. It decides nothing, but a result is held against it."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from smearbox.exam.result import Gametocytes, Outcome, Result, Species


class Call(StrEnum):
    """What an expert makes of one suspect. A stage says that it is a parasite."""

    NO = "no"
    UNSURE = "unsure"
    PARASITE = "parasite"
    RING = "ring"
    TROPHOZOITE = "trophozoite"
    SCHIZONT = "schizont"
    GAMETOCYTE = "gametocyte"

    @property
    def is_parasite(self) -> bool:
        return self not in (Call.NO, Call.UNSURE)


@dataclass(frozen=True)
class Opinion:
    """`calls` are in the order of the file's suspects. One that is not `checked` came without a checksum."""

    expert: str
    calls: tuple[Call, ...]
    species: tuple[Species, ...] = ()
    note: str = ""
    checked: bool = True


@dataclass(frozen=True)
class PlacedOpinion:
    """An opinion with the ids of each call's suspect: all the sights of that object, and none once they are undone.

    An `earlier` one was pasted before another answer of its expert. It still counts, as either may be the correction.
    """

    opinion: Opinion
    sights: tuple[frozenset[int], ...]
    earlier: bool = False

    def call_on(self, suspect_id: int) -> Call | None:
        pairs = zip(self.opinion.calls, self.sights, strict=True)
        return next((call for call, sights in pairs if suspect_id in sights), None)

    def differs_from(self, result: Result, confirmed_ids: Collection[int]) -> bool:
        """Whether the result denies or leaves out what the expert saw, or rests only on what the expert rejected."""
        parasites = {call for call in self.opinion.calls if call.is_parasite}
        gametocytes = result.outcome is Outcome.GAMETOCYTES_ONLY or result.gametocytes is Gametocytes.SEEN
        rejected = bool(confirmed_ids) and all(self.call_on(each) is Call.NO for each in confirmed_ids)
        return (
            (bool(parasites - {Call.GAMETOCYTE}) and result.outcome is not Outcome.POSITIVE)
            or (Call.GAMETOCYTE in parasites and not gametocytes)
            or not set(self.opinion.species) <= set(result.species)
            or (rejected and result.outcome.has_parasites)
        )
