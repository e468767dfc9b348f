"""An expert's answer, as messengers pass it on."""

import textwrap
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smearbox.exam.opinions import Call, Opinion
from smearbox.exam.result import Species
from smearbox.reports.opinion.answers import AnswerError, fingerprint, read_answers

KEY = "KQTBXMRD"
ANSWER = f"""SMEARBOX {KEY} 5532ED26
1: ring
2: no
3: unsure
P. falciparum
Name: Dr N'Guessan-Kouamé
Note: It's "early" - count \u203a200 cells. End note: 2 is deposit...
END {KEY}"""
CALLS = (Call.RING, Call.NO, Call.UNSURE)
NOTE = 'It\'s "early" - count >200 cells. End note: 2 is deposit...'
OPINION = Opinion("Dr N'Guessan-Kouamé", CALLS, (Species.FALCIPARUM,), NOTE)
HARMLESS = {
    "windows lines": lambda text: text.replace("\n", "\r\n"),
    "one line": lambda text: text.replace("\n", " "),
    "blank lines": lambda text: text.replace("\n", "\n\n  "),
    "narrow": lambda text: textwrap.fill(text, 18, break_long_words=False, break_on_hyphens=False),
    "quoted": lambda text: textwrap.indent(text, "> "),
    "quoted twice": lambda text: textwrap.indent(text, ">> "),
    "unbreakable": lambda text: text.replace(" ", "\u00a0"),
    "direction marks": lambda text: "\ufeff\u202a" + text.replace("\n", "\u200e\n") + "\u202c",
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "greetings": lambda text: f"Hello Ama, your smearbox file 1 is fine:\n{text}\nThe end. Name: Kofi, 0244 123456",
    "forwarded": lambda text: f"---- Forwarded ----\nSubject: smearbox {KEY}\n[02/01, 10:11] Kofi: {text}",
}


@given(st.lists(st.sampled_from(sorted(HARMLESS)), max_size=4))
def test_what_messengers_do_changes_nothing(changes):
    text = ANSWER
    for change in changes:
        text = HARMLESS[change](text)
    assert read_answers(text) == [(KEY, OPINION)]


def test_smart_punctuation_and_capitals_make_no_other_answer():
    smart = ANSWER.replace("'", "\u2019").replace('"', "\u201d").replace("-", "\u2013").replace("...", "\u2026")
    for text in (smart, f"\u201c{ANSWER.upper()}\u201d", ANSWER.replace(":", "\u202f:"), f"```{ANSWER.lower()}```"):
        ((key, opinion),) = read_answers(text)
        assert (key, opinion.calls, fingerprint(opinion)) == (KEY, CALLS, fingerprint(OPINION))


def test_no_lost_or_changed_letter_and_no_cut_gives_another_answer():
    for index in (index for index, letter in enumerate(ANSWER) if letter.isalnum()):
        other = "c" if ANSWER[index] in "bB" else "b"
        before, after = ANSWER[:index], ANSWER[index + 1 :]
        for text in (before, after, before + after, before + other + after):
            with pytest.raises(AnswerError):
                read_answers(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Yes, it is a ring.", "holds no answer"),
        (ANSWER[:60], "cut off"),
        (f"{ANSWER}\n{ANSWER[:60]}", "cut off"),
        (ANSWER[30:], "damaged"),
        (ANSWER.replace("deposit", "deposit шизонт"), "damaged"),
        (ANSWER.replace("2: no", "2: ring"), "damaged"),
        (ANSWER.replace("P. falciparum\n", ""), "damaged"),
        (f"SMEARBOX {KEY}\n1: ring\n2:\nName:\nEND {KEY}", "suspect 2"),
        (f"SMEARBOX {KEY}\n1: ring\n3: no\nEND {KEY}", "suspect 2"),
        (f"SMEARBOX {KEY}\n1: no parasite\nEND {KEY}", "suspect 1"),
        (f"SMEARBOX {KEY}\n1: ring?\nEND {KEY}", "suspect 1"),
        (f"SMEARBOX {KEY}\n1: ring\nnot vivax\nEND {KEY}", "suspect 1"),
        (ANSWER * 200, "too long"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(AnswerError, match=cause):
        read_answers(text)


def test_an_answer_can_be_typed_by_hand_in_any_language():
    typed = f"Smearbox {KEY.lower()} 1. Oui 2) nao 3 - trofozoito, vivax Nom : Awa Nota: >5 fields Fim {KEY}"
    calls = (Call.PARASITE, Call.NO, Call.TROPHOZOITE)
    assert read_answers(typed) == [(KEY, Opinion("Awa", calls, (Species.VIVAX,), ">5 fields", checked=False))]
