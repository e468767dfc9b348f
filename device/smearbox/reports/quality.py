"""The agreement tables, from which a clinic learns how far to trust its readers and its box."""

from collections import defaultdict
from dataclasses import dataclass

from smearbox.records.controls import ControlReading, latest_control_readings
from smearbox.records.database import Database
from smearbox.records.register import latest_read_both_ways
from smearbox.records.second_reads import finished_second_reads
from smearbox.records.totals import Month
from smearbox.reports.agreement import (
    Agreement,
    Call,
    box_call,
    compare,
    eye_call,
    known_call,
    second_call,
    signed_call,
)

MONTHS, LATEST_RESULTS, LATEST_CONTROLS = 12, 200, 50


@dataclass(frozen=True)
class QualityReport:
    """`by_pair` is keyed by the first and the second reader."""

    between_readers: Agreement
    by_pair: dict[tuple[str, str], Agreement]
    box_against_second: Agreement
    box_against_signer: Agreement
    controls: list[ControlReading]
    readers_on_controls: Agreement
    box_on_controls: Agreement


def quality_report(database: Database, until: Month) -> QualityReport:
    second_reads = finished_second_reads(database, until.plus(1 - MONTHS), until)
    twice_read = [(read.first, read.second) for read in second_reads if read.second]
    pairs: defaultdict[tuple[str, str], list[tuple[Call, Call]]] = defaultdict(list)
    for first, second in twice_read:
        pairs[first.reader, second.reader].append((signed_call(first), second_call(second)))
    both_ways = latest_read_both_ways(database, limit=LATEST_RESULTS)
    controls = latest_control_readings(database, limit=LATEST_CONTROLS)
    return QualityReport(
        between_readers=compare(pair for calls in pairs.values() for pair in calls),
        by_pair={readers: compare(calls) for readers, calls in sorted(pairs.items())},
        box_against_second=compare(
            (box_call(first), second_call(second)) for first, second in twice_read if first.box_finding
        ),
        box_against_signer=compare((box_call(signed), eye_call(signed)) for signed in both_ways),
        controls=controls,
        readers_on_controls=compare((signed_call(each.signed), known_call(each.slide)) for each in controls),
        box_on_controls=compare(
            (box_call(each.signed), known_call(each.slide)) for each in controls if each.signed.box_finding
        ),
    )
