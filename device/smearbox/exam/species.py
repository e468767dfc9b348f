"""The model's one word on species. It is a prompt for the whole slide: it names none, and fills in no form."""

from collections.abc import Iterable
from statistics import fmean

from smearbox.exam.tally import Suspect

_FEWEST_PARASITES = 5
_LEAST_MEAN_SHARE = 0.6


def unlike_falciparum(asexual: Iterable[Suspect]) -> bool:
    """Whether these confirmed parasites of a thick film, taken together, look like another species."""
    shares = [suspect.other_species for suspect in asexual if suspect.other_species is not None]
    return len(shares) >= _FEWEST_PARASITES and fmean(shares) > _LEAST_MEAN_SHARE
