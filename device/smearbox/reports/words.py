"""A result in the reader's language, worded once for the screen and for paper."""

import math
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import TypeVar

from flask_babel import format_date, format_decimal, gettext

from smearbox.exam.density import Density, alert_percent
from smearbox.exam.film_quality import FilmQuality
from smearbox.exam.film_signs import FilmFault
from smearbox.exam.result import Gametocytes, Method, Outcome, Result, Species
from smearbox.exam.terms import Film, LifeStage
from smearbox.exam.thresholds import Thresholds
from smearbox.records.examinations import Examination, Purpose, Sex
from smearbox.records.results import SignedResult
from smearbox.translations import N_

_Term = TypeVar("_Term")

CAUTION = N_("smearbox is a counting aid with no clinical validation. The result is that of the reader who signs it.")

FILMS = {Film.THICK: N_("Thick film"), Film.THIN: N_("Thin film")}
SEXES = {Sex.FEMALE: N_("Female"), Sex.MALE: N_("Male")}
PURPOSES = {
    Purpose.DIAGNOSIS: N_("Diagnosis"),
    Purpose.FOLLOW_UP: N_("Follow-up"),
    Purpose.CONTROL: N_("Control slide"),
}
FILM_FAULTS = {
    FilmFault.PALE: N_("Pale stain"),
    FilmFault.DARK: N_("Dark stain"),
    FilmFault.PINK: N_("Too pink"),
    FilmFault.BLUE: N_("Too blue"),
    FilmFault.DEPOSIT: N_("Stain deposit"),
    FilmFault.FOCUS: N_("Out of focus"),
}
METHODS = {Method.BOX: N_("Box"), Method.EYE: N_("By eye"), Method.BOTH: N_("Box and eye")}
OUTCOMES = {
    Outcome.POSITIVE: N_("Positive"),
    Outcome.GAMETOCYTES_ONLY: N_("Gametocytes only"),
    Outcome.NEGATIVE: N_("No malaria parasites seen"),
    Outcome.INVALID: N_("Invalid"),
}
SPECIES = {
    Species.FALCIPARUM: "P. falciparum",
    Species.VIVAX: "P. vivax",
    Species.OVALE: "P. ovale",
    Species.MALARIAE: "P. malariae",
    Species.KNOWLESI: "P. knowlesi",
    Species.UNDETERMINED: N_("Undetermined"),
}
STAGES = {
    LifeStage.RING: N_("Ring"),
    LifeStage.TROPHOZOITE: N_("Trophozoite"),
    LifeStage.SCHIZONT: N_("Schizont"),
    LifeStage.GAMETOCYTE: N_("Gametocyte"),
}
GAMETOCYTES = {
    Gametocytes.NOT_ASSESSED: N_("Not assessed"),
    Gametocytes.SEEN: N_("Seen"),
    Gametocytes.NOT_SEEN: N_("Not seen"),
}
DETAILS = {
    "patient_code": N_("Patient code"),
    "age_years": N_("Age in years"),
    "sex": N_("Sex"),
    "purpose": N_("Purpose"),
    "white_cells_per_ul": N_("Patient's white cells/µL"),
    "red_cells_per_ul": N_("Patient's red cells/µL"),
    "examined_at": N_("Examined"),
}


def whole(number: float) -> str:
    return str(format_decimal(round(number)))


def per_ul(number: float) -> str:
    return f"{whole(number)}/µL"


def fields_text(standard_fields: float) -> str:
    """Rounded down, so that 100 is only shown when it is true."""
    return str(format_decimal(math.floor(round(standard_fields * 10, 6)) / 10, "0.0"))


def moment(at: datetime | None) -> str:
    """A date and time with the month in letters, which reads the same way round in every country."""
    return f"{format_date(at.date(), 'd MMM y')}, {at:%H:%M}" if at else gettext("Time not known")


def headline(result: Result) -> str:
    return str(gettext("Positive, count pending") if result.count_pending else gettext(OUTCOMES[result.outcome]))


def species(result: Result) -> str:
    return listed(result.species, SPECIES)


def stages(result: Result) -> str:
    asexual = [gettext("Asexual forms (stage not recorded)")] if result.has_unstaged_asexual else []
    return ", ".join([*asexual, *(gettext(STAGES[stage]) for stage in result.stages)])


def figures(signed: SignedResult) -> list[str]:
    """The densities that stand under a result's headline."""
    lines = [density_text(signed.density)] if signed.density else []
    if (thin := signed.provisional_density) and thin.percent is not None:
        lines.append(gettext("Provisional: about %(percent)s%% of red cells", percent=_percent(thin.percent)))
    return lines


def summary(signed: SignedResult, *, with_stages: bool = False, in_full: bool = False) -> str:
    """A result on one line. `with_stages` adds its stages and gametocytes, and `in_full` its reader too."""
    result, limit = signed.result, signed.detection_limit_per_ul
    uncounted = result.outcome is Outcome.POSITIVE and not result.count_pending and signed.density is None
    parts = [headline(result), result.reason, species(result), gettext("No density") if uncounted else ""]
    parts += [*figures(signed), f"{gettext('Detection limit')} {per_ul(limit)}" if limit else ""]
    if (with_stages or in_full) and result.outcome.has_parasites:
        parts += [stages(result), f"{gettext('Gametocytes')}{gettext(':')} {gettext(GAMETOCYTES[result.gametocytes])}"]
    parts += [gettext(FILMS[result.film]), gettext(METHODS[result.method]), signed.reader if in_full else ""]
    return " · ".join(filter(None, parts))


def result_alert(signed: SignedResult, thresholds: Thresholds) -> str:
    return alert(signed.density, thresholds) or alert(signed.provisional_density, thresholds)


def density_text(density: Density) -> str:
    """A thin film's leads with the percentage."""
    text = per_ul(density.per_ul)
    if density.percent is not None:
        text = gettext("%(percent)s%% of red cells (%(density)s)", percent=_percent(density.percent), density=text)
    return str(gettext("At least %(density)s", density=text) if density.at_least else text)


def alert(density: Density | None, thresholds: Thresholds) -> str:
    level = density and alert_percent(density, thresholds)
    if not level:
        return ""
    return str(gettext("%(percent)d%% or more of the red cells are infected. Tell the clinician now.", percent=level))


def interval_text(density: Density) -> str:
    if density.low_percent is not None and density.high_percent is not None:
        low, high = _percent(density.low_percent), _percent(density.high_percent)
        return str(gettext("%(low)s to %(high)s%%", low=low, high=high))
    return str(gettext("%(low)s to %(high)s/µL", low=whole(density.low_per_ul), high=whole(density.high_per_ul)))


def patient_facts(examination: Examination) -> list[tuple[str, str]]:
    patient = examination.patient
    return _known(
        (gettext("Patient code"), patient.patient_code),
        (gettext("Serial number"), str(examination.serial)),
        (gettext("Box"), examination.box),
        (gettext("Examined"), moment(examination.examined_at)),
        (gettext("Age in years"), "" if patient.age_years is None else format_decimal(patient.age_years, "0.##")),
        (gettext("Sex"), gettext(SEXES[patient.sex]) if patient.sex else ""),
        (gettext("Purpose"), gettext(PURPOSES[patient.purpose])),
    )


def detection_limit(signed: SignedResult) -> str:
    if not (limit := signed.detection_limit_per_ul):
        return ""
    if signed.limit_checked is False:
        return str(gettext("%(limit)s, not yet checked on this microscope", limit=per_ul(limit)))
    return per_ul(limit)


def film_quality(quality: FilmQuality | None) -> str:
    return (listed(quality.faults, FILM_FAULTS) or gettext("No fault seen")) if quality else ""


def result_facts(signed: SignedResult) -> list[tuple[str, str]]:
    """All that a result says under its headline, as pairs of a name and a value."""
    result = signed.result
    by_box = result.method is not Method.EYE and signed.standard_fields > 0
    return _known(
        (gettext("Reason"), result.reason),
        (gettext("Species"), species(result)),
        (gettext("Stages"), stages(result)),
        (gettext("Gametocytes"), gettext(GAMETOCYTES[result.gametocytes]) if result.outcome.has_parasites else ""),
        *(_density_facts(signed.density, by_hand=result.hand_count is not None) if signed.density else ()),
        (gettext("Detection limit"), detection_limit(signed)),
        (gettext("Film"), gettext(FILMS[result.film])),
        (gettext("Thick film's quality"), film_quality(signed.film_quality)),
        (gettext("Standard fields"), fields_text(signed.standard_fields) if by_box else ""),
        (gettext("Method"), gettext(METHODS[result.method])),
        (gettext("Model"), ", ".join(sha256[:12] for sha256 in signed.models.values()) if by_box else ""),
        (gettext("Reader"), signed.reader),
        (gettext("Signed"), moment(signed.signed_at)),
    )


def listed(terms: Iterable[_Term], words: Mapping[_Term, str]) -> str:
    return ", ".join(gettext(words[term]) for term in terms)


def _density_facts(density: Density, *, by_hand: bool) -> list[tuple[str, str]]:
    numbers = _counts(density)
    if density.film is Film.THICK:
        if numbers["parasites"] == "1":
            counted = gettext("1 parasite to %(cells)s white cells", cells=numbers["cells"])
        else:
            counted = gettext("%(parasites)s parasites to %(cells)s white cells", **numbers)
        basis = gettext("%(number)s white cells/µL", number=whole(density.cells_per_ul))
    else:
        counted = gettext("%(parasites)s infected among %(cells)s red cells", **numbers)
        basis = gettext("%(number)s red cells/µL", number=whole(density.cells_per_ul))
    return [
        (gettext("Density"), density_text(density)),
        (gettext("%(percent)d%% interval", percent=95), interval_text(density)),
        (gettext("Counted") if by_hand else gettext("Corrected count"), counted),
        (gettext("Calculated with"), basis),
    ]


def _counts(density: Density) -> dict[str, str]:
    """A density's counts, with as many decimals as it takes for them to give that density."""
    for decimals in range(8):
        parasites, cells = round(density.parasites, decimals), round(density.cells, decimals)
        if cells and round(parasites * density.cells_per_ul / cells) == round(density.per_ul):
            break
    pattern = "#,##0.#######"
    return {"parasites": format_decimal(parasites, pattern), "cells": format_decimal(cells, pattern)}


def _percent(percent: float) -> str:
    # Alerts begin at whole percents, so a figure is never rounded up to one: 3.98 must not print as 4.0.
    if percent >= 1 and math.floor(round(percent, 1)) > round(percent, 6):
        return str(format_decimal(math.floor(round(percent * 100, 6)) / 100, "0.00"))
    # Two significant digits under 1%, so that a light infection never prints as 0.
    return str(format_decimal(percent, "0.0" if percent >= 1 else "@#"))


def _known(*facts: tuple[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in facts if value]
