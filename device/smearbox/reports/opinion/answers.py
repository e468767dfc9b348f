"""An expert's answer: a few lines that survive any messenger, and that can be typed by hand.

    SMEARBOX KQTBXMRD 5F1C09A2
    1: ring
    2: no
    P. falciparum
    Name: Dr Mensah
    Note: Check the thin film.
    END KQTBXMRD

The letters are the request's key. After them, the file's script puts the CRC-32 of the letters and digits between the
first line and the last: in lower case, without accents, as UTF-8. So lines, spaces and punctuation may change at will.
"""

import re
import secrets
import unicodedata
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

from smearbox.errors import TranslatableError
from smearbox.exam.opinions import Call, Opinion
from smearbox.exam.result import Species
from smearbox.translations import N_

LONGEST_NAME = 60
LONGEST_NOTE = 500
LONGEST_PASTE = 20_000
NAMED_SPECIES = tuple(species for species in Species if species is not Species.UNDETERMINED)
# The script writes this for a ">" of the expert's own, so that every ">" is a messenger's quoting mark.
GREATER = "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}"


@dataclass(frozen=True)
class Wording:
    name: str
    note: str
    end: str
    yes: str
    calls: Mapping[Call, str]


def _calls(words: str) -> dict[Call, str]:
    return dict(zip(Call, words.split(), strict=True))


# Not in the catalogues: a file that was sent must still be understood after a translation is improved.
WORDINGS = {
    "en": Wording("Name", "Note", "END", "yes", _calls("no unsure parasite ring trophozoite schizont gametocyte")),
    "fr": Wording(
        "Nom", "Note", "FIN", "oui", _calls("non incertain parasite anneau trophozoïte schizonte gamétocyte")
    ),
    "pt": Wording("Nome", "Nota", "FIM", "sim", _calls("não incerto parasita anel trofozoíto esquizonte gametócito")),
}


class AnswerError(TranslatableError):
    """A pasted text that cannot be taken. Nothing was stored."""


DAMAGED = N_("This answer is damaged: a part is missing or was changed. Ask for it to be sent again.")
_NONE = N_("This text holds no answer. Paste the whole message, with the line that begins with SMEARBOX.")
_CUT_OFF = N_("This answer is cut off: its last line is missing. Paste all of it, or ask for it to be sent again.")
_UNCLEAR = N_("This answer has no clear word for suspect %(number)d. Ask for it to be sent again.")
_TOO_LONG = N_("That is too long for an answer. Paste the expert's message alone.")


def _plain(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text))).lower()


def _any_language(part: str) -> str:
    return "|".join(getattr(wording, part) for wording in WORDINGS.values())


# No vowels, so a key is never a word, and no digits, so it is never a date or a telephone number.
_KEY_LETTERS, _KEY_LENGTH = "BCDFGHJKMNPQRSTVWXZ", 8
_KEY = f"(?P<key>[{_KEY_LETTERS}]{{{_KEY_LENGTH}}})"
_QUOTING = re.compile(r"^[\s>|]+")
_GAP = r"[\W_]{1,40}"
_FIRST_LINE = re.compile(rf"smearbox{_GAP}{_KEY}(?:{_GAP}(?P<checksum>[0-9a-f]{{8}}))?(?={_GAP}1)", re.IGNORECASE)
_LAST_LINE = re.compile(rf"(?<![^\W_])(?:{_any_language('end')}){_GAP}{_KEY}(?![^\W_])", re.IGNORECASE)
_NAME, _NOTE = (re.compile(rf"\b(?:{_any_language(part)}) ?:", re.IGNORECASE) for part in ("name", "note"))
_CALLS = {
    _plain(word): call
    for wording in WORDINGS.values()
    for call, word in (*wording.calls.items(), (Call.PARASITE, wording.yes))
}
_SPECIES = re.compile(rf"\b(?:p\W*)?({'|'.join(NAMED_SPECIES)})\b", re.IGNORECASE)


def new_key() -> str:
    return "".join(secrets.choice(_KEY_LETTERS) for _ in range(_KEY_LENGTH))


def read_answers(pasted: str) -> list[tuple[str, Opinion]]:
    """Each answer in a text, with its request's key. Whatever stands around them is passed over."""
    if len(pasted) > LONGEST_PASTE:
        raise AnswerError(_TOO_LONG)
    lines = "".join(filter(_is_text, unicodedata.normalize("NFC", pasted))).splitlines()
    text = " ".join(word for line in lines for word in _QUOTING.sub("", line).split())
    answers, start = [], 0
    for last in _LAST_LINE.finditer(text):
        firsts = list(_FIRST_LINE.finditer(text, start, last.start()))
        if len(firsts) > 1:
            raise AnswerError(_CUT_OFF)
        if not firsts or firsts[0]["key"].upper() != last["key"].upper():
            raise AnswerError(DAMAGED)
        answers.append((last["key"].upper(), _opinion(text[firsts[0].end() : last.start()], firsts[0]["checksum"])))
        start = last.end()
    if _FIRST_LINE.search(text, start):
        raise AnswerError(_CUT_OFF)
    if not answers:
        raise AnswerError(_NONE)
    return answers


def fingerprint(opinion: Opinion) -> str:
    """The same for every copy of an answer, whatever the messengers did to it."""
    return " ".join(map(_plain, (opinion.expert, *opinion.calls, *opinion.species, opinion.note)))


def _is_text(character: str) -> bool:
    """Control characters are not, nor are the invisible marks that could turn a page's own words around."""
    return character.isspace() or unicodedata.category(character) not in ("Cc", "Cf", "Cs")


def _opinion(body: str, checksum: str | None) -> Opinion:
    if checksum and int(checksum, 16) != zlib.crc32(_plain(body).encode()):
        raise AnswerError(DAMAGED)
    # Quoted lines that were joined keep their marks. In an answer by hand, those may be the expert's own.
    body, note = _split(" ".join(body.replace(">", " ").split()) if checksum else body, _NOTE)
    body, expert = _split(body, _NAME)
    # A messenger may spell a sign out, so there is room beyond what the file lets an expert type.
    if len(expert) > 2 * LONGEST_NAME or len(note) > 2 * LONGEST_NOTE:
        raise AnswerError(_TOO_LONG)
    named = {name.lower() for name in _SPECIES.findall(body)}
    species = tuple(each for each in NAMED_SPECIES if each in named)
    return Opinion(expert, _calls_in(_SPECIES.sub(" ", body)), species, note, checked=bool(checksum))


def _split(text: str, label: re.Pattern[str]) -> tuple[str, str]:
    before, *after = label.split(text, maxsplit=1)
    return before, "".join(after).strip().replace(GREATER, ">")


def _calls_in(text: str) -> tuple[Call, ...]:
    """Each number in its turn has exactly one word. So "1: no parasite" and "1: ring?" are never taken for a guess."""
    _, *parts = re.split(r"(\d+)", text)
    calls = []
    for number, (given, said) in enumerate(zip(parts[::2], parts[1::2], strict=True), start=1):
        if given != str(number) or "?" in said or (call := _CALLS.get(_plain(said))) is None:
            raise AnswerError(_UNCLEAR, number=number)
        calls.append(call)
    return tuple(calls)
