"""The API's answers, as plain data."""

from dataclasses import asdict
from typing import Any

from flask import url_for

from smearbox.exam.density import Density
from smearbox.exam.tally import Suspect
from smearbox.exam.terms import REFERENCE_CELL, Label
from smearbox.records.examinations import Examination, local_time
from smearbox.records.fields import Field
from smearbox.records.results import SignedResult
from smearbox.station.autoscan.halts import Halted
from smearbox.station.bench.state import BenchState, PressResult
from smearbox.station.case import AssessedSlide, Case
from smearbox.station.examinations import fingerprint
from smearbox.station.motors.state import MotorState
from smearbox.web import messages
from smearbox.web.blinding import as_seen
from smearbox.web.display import display
from smearbox.web.services import services

Document = dict[str, Any]


def bench(revision: int, state: BenchState) -> Document:
    state = as_seen(state)
    on_stage = state.on_stage
    return {
        "revision": revision,
        "obstacle": state.obstacle,
        "slide": on_stage
        and slide(on_stage.assessed, state)
        | {
            "patient_code": on_stage.examination.patient.patient_code,
            "simulated": on_stage.examination.simulated,
            "identified": on_stage.identified,
            "sweeping": on_stage.sweeping,
            "scanning": _scanning(on_stage.assessed, state),
        },
        "last": state.last and press_result(state.last),
        "way": asdict(state.way) if on_stage and state.way else None,
        "motors": state.motors and _motors(state.motors),
        "display": display(state),
    }


def press_result(result: PressResult) -> Document:
    return asdict(result) | {
        "used": result.field is not None,
        "ms": round(result.ms, 1),
        "text": messages.news(result)[0],
    }


def slide(assessed: AssessedSlide, state: BenchState | None = None) -> Document:
    """A slide has not `enough` while a scan goes on, as one does past an early review."""
    stored, found = assessed.slide, assessed.assessment
    counts = dict.fromkeys(Label, 0) | {Label.PARASITE: found.suspects, REFERENCE_CELL[stored.film]: found.cells}
    return {
        "id": stored.id,
        "serial": stored.serial,
        "film": stored.film,
        "bundle_sha256": stored.bundle_sha256,
        "on_stage": stored.on_stage,
        "fields": assessed.fields,
        "last_field": assessed.last_field,
        "area_mm2": found.area_mm2,
        "standard_fields": found.standard_fields,
        "counts": counts,
        "confirmed": found.confirmed,
        "finding": found.finding,
        "advice": {
            "step": found.advice.step,
            "text": messages.advice(found),
            "progress": found.progress,
            "early": found.advice.early,
        },
        "plan": found.advice.left and asdict(found.advice.left),
        "enough": found.enough and not _scanning(assessed, state or services().station.feed.state),
        "density": _density(found.density),
        "detection_limit_per_ul": found.detection_limit_per_ul,
        "limit_checked": found.limit_checked,
        "checked_on": found.checked_on,
        "film_quality": found.film_quality and asdict(found.film_quality),
        "hindrance": found.advice.hindrance,
    }


def examination(stored: Examination) -> Document:
    return asdict(stored.patient) | {
        "serial": stored.serial,
        "box": stored.box,
        "simulated": stored.simulated,
        "examined_at": stored.examined_at and local_time(stored.examined_at),
        "open": stored.open,
        "disputed": stored.disputed,
    }


def case(loaded: Case) -> Document:
    conclusion = loaded.conclusion
    return examination(loaded.examination) | {
        "slides": [slide(assessed) for assessed in loaded.slides],
        "finding": conclusion.finding,
        "density": _density(conclusion.density),
        "fingerprint": fingerprint(loaded),
        "results": [_result(signed) for signed in loaded.results],
    }


def field(stored: Field) -> Document:
    return asdict(stored) | {"picture": stored.picture and url_for("review_api.picture", field_id=stored.id)}


def suspect(found: Suspect) -> Document:
    return {
        "id": found.id,
        "score": found.score,
        "stage": found.stage,
        "verdict": found.verdict,
        "marked": found.marked,
        "near_miss": found.near_miss,
        "crop": url_for("review_api.crop", suspect_id=found.id),
    }


def _scanning(assessed: AssessedSlide, state: BenchState) -> bool:
    return state.motors is not None and state.motors.scanning == assessed.slide.id


def _motors(motors: MotorState) -> Document:
    halt, fault = None, None
    if isinstance(motors.trouble, Halted):
        halt = motors.trouble.halt
    elif motors.trouble:
        fault = motors.trouble.fault
    return {
        "task": motors.task,
        "set_up": motors.set_up,
        "halt": halt,
        "fault": fault,
        "out_of_film": motors.out_of_film,
    }


def _result(signed: SignedResult) -> Document:
    fields = asdict(signed)
    return (
        dict(fields.pop("result"))
        | fields
        | {
            "density": _density(signed.density),
            "provisional_density": _density(signed.provisional_density),
            "signed_at": local_time(signed.signed_at),
            "correction": signed.correction and {"by": signed.correction.by, "at": local_time(signed.correction.at)},
        }
    )


def _density(density: Density | None) -> Document | None:
    return asdict(density) | {"percent": density.percent} if density else None
