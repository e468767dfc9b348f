"""The bench page's changing parts, worded here so that its script needs no words and no rules."""

from enum import StrEnum
from typing import Any

from flask_babel import gettext

from smearbox.exam.advice import Step
from smearbox.exam.terms import Film
from smearbox.reports import words
from smearbox.station.bench.state import BenchState
from smearbox.station.case import AssessedSlide
from smearbox.translations import N_
from smearbox.web import messages, motor_messages
from smearbox.web.services import services


class Next(StrEnum):
    """Where the advice leads."""

    COUNT = "count"
    REVIEW = "review"
    OTHER_FILM = "other-film"
    SIGN = "sign"
    COUNT_AGAIN = "count-again"


_NEXT = {
    **dict.fromkeys((Step.KEEP_GOING, Step.MOVE_TO_THICKER, Step.COUNT_CELLS, Step.POOR_FILM), Next.COUNT),
    **dict.fromkeys((Step.REVIEW, Step.SETTLE_UNSURE, Step.REVIEW_SAMPLE), Next.REVIEW),
    **dict.fromkeys((Step.COUNT_ON_THIN, Step.READ_THICK), Next.OTHER_FILM),
    **dict.fromkeys((Step.READ_BY_EYE, Step.CHECK_BY_EYE), Next.SIGN),
    **dict.fromkeys((Step.SIGN_POSITIVE, Step.SIGN_NEGATIVE, Step.SIGN_GAMETOCYTES), Next.SIGN),
    Step.CHECK_OBJECTIVE: Next.COUNT_AGAIN,
}
_GO_ON = {
    Next.REVIEW: N_("Review now"),
    Next.OTHER_FILM: N_("Change film"),
    Next.SIGN: N_("Go to signing"),
}
_HOW = N_("Focus, tap Sweep, and move the stage slowly in rows. That is the quickest way to a negative.")


def next_for(assessed: AssessedSlide) -> Next:
    return _NEXT[assessed.assessment.advice.step]


def display(bench: BenchState) -> dict[str, Any]:
    """`layout` changes when the page must be loaded again."""
    shown = {"faults": messages.faults(bench), "layout": f"{bench.set_up} {bench.storage_fault}"}
    if bench.on_stage is None:
        return shown
    assessed = bench.on_stage.assessed
    code = bench.on_stage.examination.patient.patient_code
    news, tone = messages.news(bench.last) if bench.last else ("", "")
    return shown | {
        "layout": f"{shown['layout']} {assessed.slide.id} {bench.on_stage.identified} {code}",
        "signals": bench.signals,
        "tone": tone,
        "texts": {
            **slide_texts(assessed),
            "news": news,
            "how": gettext(_HOW) if assessed.slide.film is Film.THICK and not assessed.fields else "",
            "way": messages.way(bench.way) if bench.way else "",
            "sweep": gettext("Stop") if bench.on_stage.sweeping else gettext("Sweep"),
            **(motor_messages.texts(bench.motors, assessed) if bench.motors else {}),
        },
    }


def slide_texts(assessed: AssessedSlide) -> dict[str, str]:
    """The figures and the advice of a slide that is being counted."""
    found, go_on = assessed.assessment, _GO_ON.get(next_for(assessed))
    return {
        "advice": messages.advice(found),
        "go_on": gettext(go_on) if go_on else "",
        "count_again": gettext("Count this film again") if next_for(assessed) is Next.COUNT_AGAIN else "",
        "unchecked": messages.unchecked(found),
        "film_faults": messages.film_faults(found),
        "standard_fields": words.fields_text(found.standard_fields),
        "cells": words.whole(found.cells),
        "suspects": words.whole(found.suspects),
        "confirmed": words.whole(found.confirmed),
        "density": messages.density(found.density),
        "interval": words.interval_text(found.density) if found.density else "",
        "alert": words.alert(found.density, services().station.thresholds),
    }
