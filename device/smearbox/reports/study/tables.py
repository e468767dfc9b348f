"""A study's spreadsheet and its JSON. Both are for programs too, so neither is translated."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from smearbox.exam.accuracy import Proportion
from smearbox.exam.agreement import Call
from smearbox.reports.spreadsheets import csv_line
from smearbox.reports.study.evaluation import Fate, Pairing, Study
from smearbox.reports.study.headings import Test
from smearbox.reports.study.sheets import Row

_RESULTS = {True: "positive", False: "negative", None: "no-decision"}


def study_csv(study: Study) -> Iterator[str]:
    """One row for each slide of either sheet."""
    columns: list[tuple[str, Sequence[object]]] = [
        ("code", [slide.code for slide in study.slides]),
        ("results_rows", [row_numbers(slide.results) for slide in study.slides]),
        ("reference_rows", [row_numbers(slide.references) for slide in study.slides]),
    ]
    for pairing in study.pairings[0]:
        calls = [outcome.reading.call if outcome.reading else None for outcome in pairing.outcomes]
        named = _call_columns(pairing.source.name, calls)
        columns += named[2:] if pairing.source.test is Test.ESTIMATE else named
    for pairings in study.pairings:
        name = f"reference {pairings[0].reference.name}"
        columns += _call_columns(name, [outcome.known for outcome in pairings[0].outcomes])
        columns += [(f"{each.source.name} against {name}", each.verdicts) for each in pairings]
    if study.methods:
        columns.append(("method", [slide.results[0].method if slide.results else None for slide in study.slides]))
    for at, heading in enumerate(study.results.model_headings):
        columns.append((heading, [slide.results[0].models[at] if slide.results else None for slide in study.slides]))
    # Without the byte-order mark, Excel garbles accents.
    yield "\ufeff" + csv_line(heading for heading, _ in columns)
    yield from map(csv_line, zip(*(cells for _, cells in columns), strict=True))


def row_numbers(rows: Sequence[Row]) -> str:
    return " ".join([str(row.number) for row in rows])


def study_json(study: Study) -> dict[str, Any]:
    """The leading comparison's figures, with every comparison under `comparisons`."""
    comparisons = [_pairing_json(pairing) for pairings in study.pairings for pairing in pairings]
    return comparisons[0] | {
        "slides": len(study.slides),
        "repeated_codes": len(study.repeated),
        "simulated": study.simulated,
        "methods": study.methods,
        "minutes": study.minutes and asdict(study.minutes),
        "models": study.models,
        "model_changed": bool(study.changed_models),
        "comparisons": comparisons,
    }


def _call_columns(name: str, calls: Sequence[Call | None]) -> list[tuple[str, Sequence[object]]]:
    return [
        (name, [call and _RESULTS[call.positive] for call in calls]),
        (f"{name}: species", [" ".join(call.species) if call and call.species else None for call in calls]),
        (f"{name}: per_ul", [_plain_number(call.per_ul) if call else None for call in calls]),
    ]


def _plain_number(number: float | None) -> float | None:
    return int(number) if number is not None and number.is_integer() else number


def _pairing_json(pairing: Pairing) -> dict[str, Any]:
    counts, found, curve = pairing.counts, pairing.findings, pairing.roc
    figures: dict[str, Any] = {
        "results": pairing.source.name,
        "reference": pairing.reference.name,
        "flow": {fate: pairing.flow[fate] for fate in Fate},
        "sensitivity": None,
        "specificity": None,
        "within_25_percent": _share(counts.within_25_percent),
        "in_stated_interval": _share(counts.in_stated_interval),
        "bland_altman_log10": counts.bland_altman
        and asdict(counts.bland_altman.bias) | {"of": len(counts.bland_altman.points)},
        "roc_area": curve and asdict(curve.area),
    }
    if found:
        table = found.table
        figures |= {name: _share(proportion) for name, proportion in found.shares.items()} | {
            "table": {
                "true_positive": table.both_positive,
                "false_positive": table.added,
                "false_negative": table.missed,
                "true_negative": table.both_negative,
            },
            "kappa": found.kappa and asdict(found.kappa),
            "sensitivity_by_density": {band: _share(proportion) for band, proportion in found.by_density.items()},
            "level": found.grade and found.grade.level,
        }
    return figures


def _share(proportion: Proportion) -> dict[str, float] | None:
    estimate = proportion.share
    return asdict(estimate) | {"count": proportion.part, "of": proportion.whole} if estimate else None
