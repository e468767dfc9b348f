"""What `smearbox scan` prints: JSON Lines and CSV for a program, or tables for a person."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from smearbox.cli.scan.slide import ScannedSlide, wrong_scale_message
from smearbox.exam.density import suspect_density
from smearbox.exam.estimate import unreviewed_estimate
from smearbox.exam.film_quality import film_quality, main_hindrance
from smearbox.exam.film_signs import FilmFault, Hindrance
from smearbox.exam.findings import Finding, finding
from smearbox.exam.limit import detection_limit_per_ul, review_sensitivity, stated_limit
from smearbox.exam.tally import Tally
from smearbox.exam.terms import REFERENCE_CELL, Film, Label
from smearbox.exam.thresholds import DEFAULTS
from smearbox.reading.outcome import Sighting
from smearbox.reading.scanner import ScannedField
from smearbox.vision.frame_gates import Reason

_CELLS = {Film.THICK: "White cells", Film.THIN: "Red cells"}
_REMEDIES = {
    Reason.BLURRED: "refocus, and hold the stage still",
    Reason.DARK: "turn the lamp up",
    Reason.BURNT_OUT: "turn the lamp down",
    Reason.EMPTY: "move onto the film",
    Reason.NOT_A_FILM: "no stained blood film is in the picture",
    Reason.WRONG_FILM: "check --film, --um-per-px, the objective and the zoom",
    Reason.REPEAT: "that film was already counted",
    Reason.TOO_LARGE: "see the message above",
    Reason.UNREADABLE: "see the message above",
}
_FAULTS = {
    FilmFault.PALE: "pale stain: stain for longer, or make fresh Giemsa",
    FilmFault.DARK: "dark stain: stain for less time, or take thinner film",
    FilmFault.PINK: "too pink: the buffer should be pH 7.2",
    FilmFault.BLUE: "too blue: the buffer should be pH 7.2",
    FilmFault.DEPOSIT: "stain deposit: filter the Giemsa",
    FilmFault.FOCUS: "soft pictures: refocus, and hold the stage still",
}
_HINDRANCES = {
    Hindrance.STAIN: "the stain is too poor. Stain again",
    Hindrance.FOCUS: "the pictures are too soft. Refocus",
    Hindrance.MOVEMENT: "the pictures are streaked. Move more slowly",
    Hindrance.LIGHT: "the light is wrong. Set the lamp and the condenser",
    Hindrance.PICTURE: "the pictures are grainy or heavily processed. Use more light and the camera's own files",
    Hindrance.NO_CELLS: "no white cell is recognised. Check the stain and the focus",
}

CSV_COLUMNS = (
    *("slide", "status", "estimate_per_ul", "estimate_low_per_ul", "estimate_high_per_ul", "suspects"),
    *("expected_false_suspects", "suspects_per_ul", "film", "cells", "fields", "set_aside", "area_mm2"),
    *("standard_fields", "um_per_px", "problems"),
)
_STUDY_ROW = "{:>11}  {:<22}  {:>8}  {:>7}  {:>6}  {:<7}  {}"
STUDY_HEADING = _STUDY_ROW.format("Estimate/uL", "95% interval", "Suspects", "Cells", "Fields", "um/px", "Slide")
STUDY_FOOT = (
    "Unreviewed estimates, not findings: the suspects, corrected by the model's false rate and sensitivity.",
    "Where an interval starts at 0, healthy film can give as many suspects.",
)


def field_record(field: ScannedField, film: Film) -> dict[str, Any]:
    picture = field.frame.picture
    height, width = (None, None) if picture is None else picture.shape[:2]
    return {
        "type": "field",
        "source": str(field.frame.source),
        "frame": field.frame.index,
        "width": width,
        "height": height,
        "um_per_px": field.um_per_px,
        "used": field.reason is None,
        "reason": field.reason,
        "ms": round(field.ms, 1),
        "detections": [_detection(sighting, film) for sighting in field.sightings],
    }


def slide_record(tally: Tally) -> dict[str, Any]:
    density, estimate = suspect_density(tally, DEFAULTS), unreviewed_estimate(tally, DEFAULTS)
    counts = {Label.PARASITE: len(tally.suspects), REFERENCE_CELL[tally.film]: tally.cells}
    sensitivity, limit = review_sensitivity(tally, DEFAULTS), detection_limit_per_ul(tally, DEFAULTS)
    quality = film_quality(tally)
    return {
        "type": "slide",
        "film": tally.film,
        "fields": len(tally.fields),
        "area_mm2": round(tally.area_mm2, 6),
        "standard_fields": round(tally.standard_fields, 2),
        "counts": {label: counts.get(label, 0) for label in Label},
        "near_misses": sum(suspect.near_miss for suspect in tally.offered(DEFAULTS.review_size)),
        "suspects_per_ul": density and round(density.per_ul),
        "suspects_per_ul_interval": density and [round(density.low_per_ul), round(density.high_per_ul)],
        "estimate_per_ul": estimate and round(estimate.per_ul.value),
        "estimate_per_ul_interval": estimate and [math.ceil(estimate.per_ul.low), math.ceil(estimate.per_ul.high)],
        "wrong_scale": tally.wrong_scale and round(tally.wrong_scale, 2),
        "review_sensitivity": sensitivity and round(sensitivity, 3),
        "detection_limit_per_ul": limit and stated_limit(limit),
        "stain_strength": quality and quality.stain_strength,
        "film_faults": quality and quality.faults,
        "hindrance": main_hindrance(tally),
        "finding": finding(tally, DEFAULTS),
    }


def csv_row(slide: ScannedSlide) -> list[object]:
    """The cells of CSV_COLUMNS. A slide of which nothing was counted has no numbers, so that none is taken for 0."""
    row: dict[str, object] = {"slide": slide.name, "status": "not-read", "set_aside": slide.set_aside.total() or None}
    row["problems"] = _problems(slide)
    if (tally := slide.tally) and tally.fields:
        record = slide_record(tally)
        low, high = record["estimate_per_ul_interval"] or (None, None)
        row |= record | {
            "status": "wrong-scale" if tally.wrong_scale else "unreviewed",
            "estimate_low_per_ul": low,
            "estimate_high_per_ul": high,
            "suspects": len(tally.suspects),
            "expected_false_suspects": round(tally.expected_false, 1),
            "cells": tally.cells,
            "set_aside": slide.set_aside.total(),
            "um_per_px": " ".join(map(str, slide.um_per_px)),
        }
    return [row.get(column) for column in CSV_COLUMNS]


def study_row(slide: ScannedSlide) -> str:
    name = slide.name + (f" ({slide.set_aside.total():,} set aside)" if slide.set_aside else "")
    if not (tally := slide.tally) or not tally.fields:
        return _STUDY_ROW.format("-", "not read", "-", "-", "-", "-", name)
    record = slide_record(tally)
    per_ul, interval = "-", "wrong scale" if tally.wrong_scale else "no cells counted"
    if bounds := record["estimate_per_ul_interval"]:
        per_ul, interval = f"{record['estimate_per_ul']:,}", "{:,} to {:,}".format(*bounds)
    counts = (f"{count:,}" for count in (len(tally.suspects), tally.cells, len(tally.fields)))
    scale = slide.um_per_px[0] if len(slide.um_per_px) == 1 else "several"
    return _STUDY_ROW.format(per_ul, interval, *counts, scale, name)


def field_heading(film: Film) -> str:
    return _row("Suspects", _CELLS[film], "Set aside", "Field")


def field_rows(field: ScannedField, film: Film) -> Iterator[str]:
    """A row for a picture, and for a frame of a video only if it added something."""
    name = f"{field.frame.source}{field.frame.part}"
    if field.reason is None:
        yield _row(field.counted(Label.PARASITE), field.counted(REFERENCE_CELL[film]), "", name)
    elif not field.frame.filmed:
        yield _row("-", "-", field.reason, name)


def slide_summary(tally: Tally, set_aside: Counter[Reason]) -> Iterator[str]:
    lines = [
        *(("Estimate", line) for line in _estimate(tally)),
        ("Film", f"{tally.film}, {tally.area_mm2:.3f} mm2, or {tally.standard_fields:.1f} standard fields"),
        ("Fields used", f"{len(tally.fields):,}"),
        *(("Set aside", line) for line in _set_aside(set_aside)),
        ("Suspects", f"{len(tally.suspects):,}"),
        (_CELLS[tally.film], f"{tally.cells:,}"),
        *(("If all real", line) for line in _density(tally)),
        *(("Quality", line) for line in _quality(tally)),
        *(("Limit", line) for line in _limit(tally)),
        ("Finding", _finding(tally)),
    ]
    yield ""
    yield from (f"{heading:<12} {text}" for heading, text in lines)


def _set_aside(set_aside: Counter[Reason]) -> list[str]:
    return [f"{number:,} {reason}: {_REMEDIES[reason]}" for reason, number in set_aside.most_common()]


def _problems(slide: ScannedSlide) -> str:
    gated = [f"{n:,} {reason}." for reason, n in slide.set_aside.most_common() if reason is not Reason.REPEAT]
    scale = [wrong_scale_message(slide.tally.wrong_scale)] if slide.tally and slide.tally.wrong_scale else []
    return " ".join([*scale, *(["Set aside:", *gated] if gated else []), *slide.problems]).replace("\n", " ")


def _estimate(tally: Tally) -> Iterator[str]:
    if estimate := unreviewed_estimate(tally, DEFAULTS):
        per_ul = estimate.per_ul
        interval = f"95% interval {math.ceil(per_ul.low):,} to {math.ceil(per_ul.high):,}"
        healthy = ". Healthy film can give as many suspects" if estimate.could_be_healthy and tally.suspects else ""
        yield f"{per_ul.value:,.0f}/uL ({interval}), unreviewed{healthy}"


def _detection(sighting: Sighting, film: Film) -> dict[str, Any]:
    found = sighting.detection
    box = [round(number, 1) for number in found.box]
    record = {"label": found.label, "score": round(found.score, 6), "counted": sighting.counted, "box": box}
    return record | ({"stage": found.stage} if film is Film.THIN and found.label is Label.PARASITE else {})


def _row(suspects: object, cells: object, reason: str, name: str) -> str:
    return f"{suspects:>8}  {cells:>11}  {reason:<10}  {name}"


def _density(tally: Tally) -> Iterator[str]:
    density = suspect_density(tally, DEFAULTS)
    if density is None or not density.parasites:
        return
    per_ul = (
        f"{density.per_ul:,.0f}/uL (95% interval {density.low_per_ul:,.0f} to {density.high_per_ul:,.0f}, "
        f"at {density.cells_per_ul:,.0f} {_CELLS[tally.film].lower()}/uL)"
    )
    if density.percent is not None:
        yield f"{density.percent:.2f}% of red cells, or {per_ul}"
    else:
        yield per_ul


def _quality(tally: Tally) -> Iterator[str]:
    if quality := film_quality(tally):
        yield f"stain {quality.stain_strength:.0%} of ordinary film{'' if quality.faults else ', and no fault seen'}"
        yield from (_FAULTS[fault] for fault in quality.faults)


def _limit(tally: Tally) -> Iterator[str]:
    if limit := detection_limit_per_ul(tally, DEFAULTS):
        stated, share, best = stated_limit(limit), review_sensitivity(tally, DEFAULTS), DEFAULTS.review_size
        yield f"{stated:,}/uL, if a reader rejects the best {best}. Those would show {share:.0%} of parasites"
    elif hindrance := main_hindrance(tally):
        yield f"no negative, as {_HINDRANCES[hindrance]}, or read the slide by eye"


def _finding(tally: Tally) -> str:
    found = finding(tally, DEFAULTS)
    if tally.wrong_scale:
        return f"{found}. {wrong_scale_message(tally.wrong_scale)}"
    if found is Finding.NEEDS_REVIEW:
        return f"{found}: a suspect is no parasite until a person has confirmed it"
    if found is Finding.NONE_SEEN:
        return f"{found}, with a detection limit of {stated_limit(detection_limit_per_ul(tally, DEFAULTS) or 0)}/uL"
    return (
        f"{found}: this is not a negative, which takes {DEFAULTS.negative_standard_fields} standard fields of "
        f"thick film and a detection limit of {DEFAULTS.detection_limit_per_ul}/uL"
    )
