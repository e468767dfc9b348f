"""A slide's result as people write it in a sheet, in English, French or Portuguese."""

import re
import unicodedata
from functools import lru_cache

from smearbox.errors import FieldError
from smearbox.exam.agreement import Call
from smearbox.exam.result import Species
from smearbox.translations import N_

_MISSING = re.compile(
    r"|\.+|\?|n[/.]?a\.?|nan|null|unknown|hidden|pending|no (result|slide|sample)"
    r"|not (done|tested|read|available|applicable)"
    r"|non (faite?|realisee?|testee?|lue?)|en attente|nao (feit[oa]|realizad[oa]|testad[oa])"
    r"|((slide|sample|lame|echantillon|lamina|amostra) )?(missing|lost|manquante?|perdue?|em falta|perdida)"
)
_UNDECIDED = re.compile(
    r"invalid[eoa]?|indetermin(ate|ee?|ad[oa])|inconclusiv[eoa]|equivocal|unreadable|unsure|failed|douteux|illisible"
    r"|ininterpretable|ilegivel|needs[- ]review|incomplete|no decision|\+/?-|±"
)
_NEGATIVE = re.compile(
    r"-|-ve|\(-\)|0([.,]0+)?|n|false|faux|falso|nil"
    r"|(no|aucun|pas de|absence de|sem|nenhum) (malaria )?(parasit[eao]s?|mps?|plasmodium)( seen| found| vus?)?"
    r"|none[- ]seen|(mps? )?not (seen|detected)|undetected|non[- ]reacti(ve|f)|non detectee?|nao (detec?tado|reagente)"
)
_POSITIVE = re.compile(
    r"\+{1,4}|[1-4]\+|\+ve|\(\+\)|1([.,]0+)?|p|y|true|vrai|verdadeiro|mixed|mixte|mist[oa]|(mps? )?seen"
    r"|detec?t(ed|ee?|ado)|reacti(ve|f)|reagente|gametocytes[- ]only|non[- ](p\.? ?)?(f|falciparum)|pan"
)
_SAID = dict.fromkeys(
    ("positive", "positif", "positivo", "positiva", "pos", "yes", "oui", "sim"), True
) | dict.fromkeys(
    ("negative", "negatif", "negativo", "negativa", "neg", "no", "non", "nao", "nmps", "nps", "nmpf"), False
)
_FILLERS = {"p", "plasmodium", "and", "et", "e", "mixed", "mixte", "mista", "misto", "infection", "pan", "malaria"}
_NO_SPECIES = re.compile(r"-|0|none|nil|aucune|nenhuma")
_SPECIES_WORDS = (
    {word: species for species in Species for word in (species.value, f"p{species.value}")}
    | {word: each for each in Species if each is not Species.UNDETERMINED for word in (each[0], f"p{each[0]}")}
    | dict.fromkeys(("sp", "spp", "indeterminee", "indeterminada"), Species.UNDETERMINED)
)
_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"))


class SpellingError(FieldError):
    """A cell holds no result that is known, or two cells contradict each other."""


def plain_cell(text: str) -> str:
    """A cell without capitals and accents, and without the apostrophe that keeps + and - from being formulas."""
    letters = unicodedata.normalize("NFKD", text.casefold()).translate(_DASHES)
    return " ".join("".join(each for each in letters if not unicodedata.combining(each)).lstrip("'").split())


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(plain_cell(text)))


@lru_cache(maxsize=1000)
def written_call(result: str, species: str = "") -> Call | None:
    """None where nothing is said. The result may be its species, as in "Pf + Pv", or be left to them."""
    if _UNDECIDED.fullmatch(plain_cell(result)):
        return Call(None)
    said, named = _meaning("positive", result)
    if not _NO_SPECIES.fullmatch(plain_cell(species)):
        also_said, also_named = _meaning("species", species)
        said, named = said | also_said, named | also_named
    if len(said) > 1:
        raise SpellingError("positive", N_("Say whether the slide is positive or negative."))
    if named and False in said:
        raise SpellingError("species", N_("Only a positive has a species."))
    return Call(False not in said, tuple(each for each in Species if each in named)) if said or named else None


def _meaning(field: str, text: str) -> tuple[set[bool], set[Species]]:
    plain = plain_cell(text)
    if _MISSING.fullmatch(plain):
        return set(), set()
    if _NEGATIVE.fullmatch(plain) or _POSITIVE.fullmatch(plain):
        return {not _NEGATIVE.fullmatch(plain)}, set()
    words = [word for word in re.findall(r"[^\W_]+", re.sub(r"\b[1-4]\+", "", plain)) if word not in _FILLERS]
    # "Pf-" denies the species that it names, and "Pf?" doubts it.
    denied = re.search(r"-(?!\s*\w)|\?", plain)
    if denied or not words or any(word not in _SAID and word not in _SPECIES_WORDS for word in words):
        raise SpellingError(
            field,
            N_("“%(text)s” is not a result. Write negative, positive, or species such as Pf + Pv."),
            text=text[:40],
        )
    return {_SAID[word] for word in words if word in _SAID}, {_SPECIES_WORDS[w] for w in words if w in _SPECIES_WORDS}
