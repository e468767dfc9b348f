"""Patient codes as people type them, with or without capitals, accents, separators and leading zeros.

The register's indexes store what these functions return, so a change to them needs a script that fills those again.
"""

import re
import unicodedata

_SEPARATORS = re.compile(r"[\s_./\\,:;#\u2010-\u2015\u2212-]")
_WORD = re.compile(r"\d+|[^\W\d_]+")
# Letters of West African and European alphabets that Unicode does not split into a plain letter and an accent.
_PLAIN_LETTERS = str.maketrans({"œ": "oe", "æ": "ae"} | dict(zip("ɓɗɖƙƴɛɔŋƒøđł", "bddkyeonfodl", strict=True)))


def canonical_code(code: str) -> str:
    """The one spelling of all that are the same code: "r1/7", "R1 07" and "R-1-07" give "r 1 7".

    A separator between two numbers does matter, since 1/226 and 12/26 are different patients.
    """
    runs = (_SEPARATORS.sub("", run) for run in re.findall(r"\d+|\D+", _plain(code)))
    return " ".join(run.lstrip("0") or "0" for run in runs if run) or code


def code_key(code: str) -> str:
    """A code without its separators: "ÉLO-015" gives "elo015"."""
    return _SEPARATORS.sub("", _plain(code))


def code_words(code: str) -> str:
    """A code's runs of letters and its numbers: "ÉLO-015" gives "elo 15"."""
    return " ".join(word.lstrip("0") or "0" for word in _WORD.findall(_plain(code)))


def _plain(code: str) -> str:
    if code.isascii():
        return code.lower()
    letters = unicodedata.normalize("NFKD", code).casefold().translate(_PLAIN_LETTERS)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
