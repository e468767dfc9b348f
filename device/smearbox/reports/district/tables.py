"""The district's spreadsheet, and its DHIS2 figures. Both are for programs too, so neither is translated."""

from collections.abc import Iterator, Sequence

from smearbox.exam.film_signs import FilmFault
from smearbox.exam.result import Species
from smearbox.reports.dhis2 import DataValue, added_up
from smearbox.reports.district.clinics import BoxHistory, Clinic
from smearbox.reports.district.visits import concerns_of
from smearbox.reports.spreadsheets import csv_line

_LEVELS = (1, 2, 3, 4)
_COLUMNS = (
    *("clinic", "box", "org_unit", "month", "tested", "positive", "positivity_percent", "invalid", *Species),
    *("not_in_dhis2", "reader_levels", *(f"readers_at_level_{level}" for level in _LEVELS)),
    *("box_level", "box_second_reads", "box_second_reads_agreed"),
    *("films_measured", "stain_strength", *(f"films_{fault}" for fault in FilmFault)),
    *("last_backup", "release", "thick_model", "thin_model", "saved_at", "needs_visit"),
)


def district_csv(clinics: Sequence[Clinic]) -> Iterator[str]:
    """One row for each box and month."""
    # Without the byte-order mark, Excel garbles accents.
    yield "\ufeff" + csv_line(_COLUMNS)
    for clinic in clinics:
        for box in clinic.boxes:
            for month in box.months:
                cells = _cells(clinic, box, month)
                yield csv_line(cells.get(column) for column in _COLUMNS)


def district_values(clinics: Sequence[Clinic], months: Sequence[str]) -> list[DataValue]:
    """Every clinic's figures for these months. Those of boxes that share an organisation unit are added up."""
    values = []
    for month in months:
        period = month.replace("-", "")
        values += added_up(
            DataValue(element, period, file.org_unit, combination, file.attribute, value)
            for clinic in clinics
            for box in clinic.boxes
            if month in box.months
            for file, totals in box.months[month].totals
            for element, combination, value in totals.dhis2
        )
    return values


def tests_not_in_dhis2(clinic: Clinic, months: Sequence[str]) -> int:
    sent = (box.months[month] for box in clinic.boxes for month in months if month in box.months)
    return sum(totals.not_in_dhis2 for month in sent for _, totals in month.totals)


def _cells(clinic: Clinic, box: BoxHistory, month: str) -> dict[str, object]:
    file, figures = box.months[month].file, box.months[month].figures
    totals = [each for _, each in box.months[month].totals]
    levels = {name: trust.grade.level for name, trust in file.readers.items()}
    cells: dict[str, object] = {
        "clinic": clinic.name,
        "box": file.box,
        "org_unit": file.org_unit,
        "month": month,
        "tested": figures.tested,
        "positive": figures.positive,
        "positivity_percent": None if figures.positivity is None else round(100 * figures.positivity, 1),
        "invalid": sum(each.invalid for each in totals),
        "not_in_dhis2": sum(each.not_in_dhis2 for each in totals),
        "reader_levels": " | ".join(f"{name}: {level or 'none'}" for name, level in levels.items()),
        "box_level": file.box_trust.grade.level,
        "box_second_reads": file.box_trust.second_reads.slides,
        "box_second_reads_agreed": file.box_trust.second_reads.agreed,
        "last_backup": file.condition.last_backup,
        "release": file.condition.release,
        "saved_at": file.saved_at,
        "needs_visit": " ".join(dict.fromkeys(concern.code for concern in concerns_of(box, month))),
    }
    cells |= {species: sum(each.species.get(species, 0) for each in totals) for species in Species}
    cells |= {f"readers_at_level_{level}": list(levels.values()).count(level) for level in _LEVELS}
    cells |= {f"{film}_model": model for film, model in file.condition.models.items()}
    if file.film:
        cells |= {"films_measured": file.film.slides, "stain_strength": file.film.stain_strength}
        cells |= {f"films_{fault}": file.film.faults.get(fault, 0) for fault in FilmFault}
    return cells
