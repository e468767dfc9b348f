"""What a study's headings mean. Each says what its column holds, and perhaps whose it is: "PCR species"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from functools import lru_cache

from smearbox.errors import SmearboxError
from smearbox.exam.spellings import plain_cell
from smearbox.tables import plain_word

CODE = "code"


class SheetError(SmearboxError):
    """A study's sheet cannot be read without guessing."""


class Holds(StrEnum):
    RESULT = "result"
    SPECIES = "species"
    DENSITY = "density"
    COUNT = "count"
    LOW = "low"
    HIGH = "high"
    LIMIT = "limit"


class Test(IntEnum):
    """Whose a column is. Of several in a sheet, the first of these leads the report."""

    CHOSEN = 0
    UNNAMED = 1
    REFERENCE = 2
    BOX = 3
    MICROSCOPY = 4
    PCR = 5
    RAPID = 6
    ESTIMATE = 7


# In order of precedence: "density_low_per_ul" holds no density, and "species result" holds species.
_HOLDS = {
    Holds.LOW: r"low|lower",
    Holds.HIGH: r"high|upper",
    Holds.LIMIT: r"limite?|lod",
    Holds.SPECIES: r"species|especes?|especies?|spp?",
    Holds.DENSITY: r"densit(y|e|ies)|densidade|parasita?emi[ae]|[u\u03bc]l|mm3|microlit(re|er|ro)|dp|pd",
    Holds.COUNT: r"count|contagem|numeration",
    Holds.RESULT: r"results?|resultats?|resultados?|finding|diagnosis|diagnostico?|outcome|positive|answer",
}
_TESTS = {
    Test.PCR: r"(q|n|u|us|rt|qrt|pet)?pcr|lamp|naat",
    Test.RAPID: r"(m|c|hs|u)?(rdt|tdr)|rapid[eo]?|hrp2?|pldh",
    Test.MICROSCOPY: r"microscop(y|ie|ia)|lm|smear|bs|thick|ge|goutte|gota|frottis|experte?|perito",
    Test.REFERENCE: r"referenc(e|ia)|ref|gold|truth|true|known|expected|consensus",
    Test.ESTIMATE: r"estimate",
}
# Alone, these head a column of names.
_PEOPLE = {Test.MICROSCOPY: r"read(er|ing)?|microscopist[ea]?|lect(eur|ure)|leit(or|ura)", Test.BOX: r"(smear)?box"}
_FILLERS = re.compile(
    r"mal|mps?|malaria|paludisme|palu|plasmodium|parasit(es?|as?|os?|aire|aria)|asexual|trophozoit[eo]s?|trofozoitos?"
    r"|p|per|par|por|of|by|d[aeou]?|la|l|teste?"
    r"|blood|slide|film|detection|standard|nested|light|epaisse|espessa|final|real|time"
)
_ORDINAL = re.compile(r"\d|[abc]|first|second|third|1st|2nd|3rd")
_OTHER_UNIT = re.compile(
    r"%|\blog|wbc|leu[ck]o|\bgb\b|\bml\b|field|hpf|percent|\bcop(y|ie)|\bct\b|[x\u00d7*] ?10|1000|10\^"
)
DETAILS = {
    "model": r"((box|thick|thin) )?model[eo]?",
    "minutes": r"((reading )?time |duration |duree |tempo )?(in )?min(ute|uto)?s?( per slide)?",
    "purpose": "purpose",
    "method": "method",
}
_SUBJECT = (
    r"slide|sample|specimen|patient|participant|subject|study|lab|lame|echantillon|lamina|amostra|paciente|doente"
)
_NAME = r"code|codigo|id|identifi(er|ant|cador)|no?|nr|num(ber|ero)?|barcode"
_LINK = r"( (d[aeou]|la|l))*"
# Of several columns that could hold the code, the one that fits the earliest of these does.
_CODES = (
    "code|codigo",
    "patient code",
    rf"({_SUBJECT}) ?({_NAME})|({_NAME}){_LINK} ?({_SUBJECT})|barcode|pid",
    rf"id|identifi(er|ant|cador)|{_SUBJECT}",
)


@dataclass
class Source:
    """One test's columns in a sheet, by what they hold."""

    test: Test
    columns: dict[Holds, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return next(self.columns[holds] for holds in (Holds.RESULT, *Holds) if holds in self.columns)

    @property
    def is_box_finding(self) -> bool:
        """Whether it is the column in which a register's export has the box's own finding."""
        return plain_word(self.name) == "boxfinding"


def columns_of(header: Sequence[str], chosen: str = "") -> list[str | None]:
    """Names the codes' column CODE, and every other that is understood by its own heading."""
    ranks = [code_rank(heading) for heading in header]
    code = ranks.index(min(ranks)) if min(ranks, default=len(_CODES)) < len(_CODES) else None
    return [
        CODE
        if at == code
        else heading
        if _meaning(heading, chosen) or detail(heading) or rank == ranks[code or 0] < len(_CODES)
        else None
        for at, (heading, rank) in enumerate(zip(header, ranks, strict=True))
    ]


@lru_cache(maxsize=1000)
def code_rank(heading: str) -> int:
    words = " ".join(_words(_without_note(heading)))
    return next((rank for rank, pattern in enumerate(_CODES) if re.fullmatch(pattern, words)), len(_CODES))


def is_code(heading: str) -> bool:
    return code_rank(heading) < len(_CODES)


def is_heading(cell: str) -> bool:
    """Whether a cell that should hold a result only says what its column holds."""
    return plain_word(cell) != "positive" and _any("|".join(_HOLDS.values()), [plain_word(cell)])


@lru_cache(maxsize=1000)
def detail(heading: str) -> str | None:
    """Which of the DETAILS a column holds, if any."""
    words = " ".join(_words(heading))
    return next((name for name, pattern in DETAILS.items() if re.fullmatch(pattern, words)), None)


def sources_in(headings: Sequence[str], chosen: str = "") -> list[Source]:
    """The tests that these columns report, the leading one first. `chosen` is the heading of one that must lead."""
    groups: dict[tuple[Test, frozenset[str]], Source] = {}
    for heading in headings:
        if meaning := _meaning(heading, chosen):
            holds, test, words = meaning
            _add(groups.setdefault((test, words), Source(test)), holds, heading)
    with_result = [source for source in groups.values() if Holds.RESULT in source.columns]
    sources = list(with_result)
    for source in groups.values():
        if Holds.RESULT not in source.columns:
            if owner := _owner(source, with_result):
                for holds, heading in source.columns.items():
                    _add(owner, holds, heading)
            elif source.columns.keys() & {Holds.SPECIES, Holds.DENSITY, Holds.COUNT}:
                sources.append(source)
    for source in sources:
        # Beside a density, a count is that of the parasites seen.
        if count := source.columns.pop(Holds.COUNT, None):
            source.columns.setdefault(Holds.DENSITY, count)
    if chosen and not any(_is_chosen(source, chosen) for source in sources):
        raise SheetError(f"No column of results is headed “{chosen}”.")
    return sorted(sources, key=lambda source: (not _is_chosen(source, chosen), source.test))


def _is_chosen(source: Source, chosen: str) -> bool:
    return bool(chosen) and plain_word(chosen) in plain_word(source.name)


def _owner(source: Source, with_result: Sequence[Source]) -> Source | None:
    """The test whose species or density these columns give. One that names no test is microscopy's, if it can be."""
    tests = [source.test]
    if source.test is Test.UNNAMED:
        tests += [Test.MICROSCOPY, Test.REFERENCE, Test.BOX, Test.CHOSEN, Test.PCR]
    elif source.test in (Test.MICROSCOPY, Test.REFERENCE, Test.BOX):
        tests += [Test.UNNAMED]
    for test in tests:
        owners = [each for each in with_result if each.test is test]
        if len(owners) > 1:
            raise SheetError(
                f"“{source.name}” could belong to “{owners[0].name}” or to “{owners[1].name}”. "
                f"Head it “{owners[0].name} {source.name}”, for example."
            )
        if owners:
            return owners[0]
    return None


def _add(source: Source, holds: Holds, heading: str) -> None:
    if (other := source.columns.setdefault(holds, heading)) != heading:
        raise SheetError(f"“{other}” and “{heading}” both hold a {holds}. Name each one's test, or remove one.")


@lru_cache(maxsize=1000)
def _meaning(heading: str, chosen: str) -> tuple[Holds, Test, frozenset[str]] | None:
    """A heading is understood only if all its words are, so that "PCR date" and "Parasitaemia (%)" are left alone."""
    if _OTHER_UNIT.search(plain_cell(heading)):
        return None
    for text in (heading, _without_note(heading)):
        words = [word for word in _words(text) if not _FILLERS.fullmatch(word)]
        holds = next((holds for holds, pattern in _HOLDS.items() if _any(pattern, words)), None)
        whose = frozenset(word for word in words if not _any("|".join(_HOLDS.values()), [word]))
        known = _TESTS | {test: f"{_TESTS.get(test, pattern)}|{pattern}" for test, pattern in _PEOPLE.items()}
        test = next((test for test, pattern in known.items() if _any(pattern, list(whose))), None)
        if all(_any("|".join([*known.values(), _ORDINAL.pattern]), [word]) for word in whose):
            names_a_test = _any("|".join(_TESTS.values()), words) or (test and len(whose) > 1)
            if holds or names_a_test:
                default = Holds.DENSITY if test is Test.ESTIMATE else Holds.RESULT
                return holds or default, test or Test.UNNAMED, whose
        if whose and plain_word(chosen) in (plain_word(text), "".join(word for word in words if word in whose)):
            return holds or Holds.RESULT, Test.CHOSEN, whose
    return None


def _any(pattern: str, words: Sequence[str]) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)


def _without_note(heading: str) -> str:
    return re.split(r"[(\[\uff08]", heading)[0]


def _words(heading: str) -> list[str]:
    spaced = re.sub(
        r"(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=[a-z]{3})(?=[A-Z]{2}|\d)|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", heading[:200]
    )
    return re.findall(r"[^\W_]+", plain_cell(spaced))
