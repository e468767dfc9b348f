"""A clinic's DHIS2 settings: its country's age bands, and the identifiers under which its totals are sent.

They are text under keys that start with `dhis2_`, so that a form, a sheet and the clinic table all hold them alike.
"""

import re
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from smearbox.errors import TranslatableError
from smearbox.exam.ages import USUAL_AGE_BANDS, AgeBand, AgeBandError, parse_age_bands
from smearbox.exam.result import Species
from smearbox.records.examinations import Sex
from smearbox.translations import N_

ORG_UNIT, TESTED, POSITIVE, ATTRIBUTE = "dhis2_org_unit", "dhis2_tested", "dhis2_positive", "dhis2_attribute"
AGE_BANDS, UNRECORDED, MIXED = "dhis2_age_bands", "dhis2_unrecorded", "dhis2_mixed"
# "yes" where the species' elements are not split by age and sex.
SPECIES_TOTALS = "dhis2_species_totals"
# The elements of the type "positive integer", which DHIS2 refuses a zero for. A metadata file tells which they are.
NO_ZERO = "dhis2_no_zero"
SPECIES_KEYS = {species: f"dhis2_{species}" for species in Species if species is not Species.UNDETERMINED}
SPECIES_ELEMENTS = (*SPECIES_KEYS.values(), MIXED)
ELEMENTS = (TESTED, POSITIVE, *SPECIES_ELEMENTS)

# What DHIS2's CodeGenerator takes for a UID. An import matches nothing else, unless it is told to.
_UID = re.compile(r"[A-Za-z][A-Za-z0-9]{10}")
_YES, _NO = {"yes", "y", "true", "1", "oui", "sim"}, {"", "no", "n", "false", "0", "non", "não", "nao"}


class Dhis2Error(TranslatableError):
    """A setting with which DHIS2 would refuse the file, or file a figure in the wrong place. `key` names it."""

    def __init__(self, key: str, template: str, **values: object) -> None:
        super().__init__(template, **values)
        self.key = key


def group_key(band: str, sex: Sex) -> str:
    return f"dhis2_{band}_{sex}"


@dataclass(frozen=True)
class Dhis2Settings:
    """`values` has only the keys that are set."""

    values: Mapping[str, str]

    def __getitem__(self, key: str) -> str:
        return self.values.get(key, "")

    @cached_property
    def age_bands(self) -> tuple[AgeBand, ...]:
        return parse_age_bands(self[AGE_BANDS]) if self[AGE_BANDS] else USUAL_AGE_BANDS

    @cached_property
    def combination_keys(self) -> list[str]:
        return [*(group_key(band.label, sex) for band in self.age_bands for sex in Sex), UNRECORDED]

    @cached_property
    def identifiers(self) -> dict[str, str]:
        keys = (ORG_UNIT, *ELEMENTS, ATTRIBUTE, *self.combination_keys)
        return {key: self[key] for key in keys if self[key]}

    @cached_property
    def combinations(self) -> list[str]:
        """The different category option combinations. With none, there is DHIS2's default, which is written empty."""
        return list(dict.fromkeys(self[key] for key in self.combination_keys if self[key])) or [""]

    def combination_of(self, band: str | None, sex: Sex | None) -> str | None:
        """Where patients of this age band and sex are counted, or None if nowhere.

        A sex that was not recorded does not matter where both have one combination, and likewise an age.
        """
        if self.combinations == [""]:
            return ""
        bands = [band] if band else [each.label for each in self.age_bands]
        possible = {self[group_key(label, each)] for label in bands for each in ([sex] if sex else Sex)}
        if len(possible) == 1 and (only := possible.pop()):
            return only
        return None if band and sex else self[UNRECORDED] or None

    def faults(self) -> Iterator[Dhis2Error]:
        """What is wrong with the identifiers that are set."""
        combinations = self.combination_keys
        first_key: dict[str, str] = {}
        for key, identifier in self.identifiers.items():
            if not _UID.fullmatch(identifier):
                message = N_(
                    "“%(text)s” is not a DHIS2 UID. A UID has 11 letters and digits, and starts with a letter."
                )
                yield Dhis2Error(key, message, text=identifier[:50])
            first = first_key.setdefault(identifier, key)
            # Groups that share a combination are added up. DHIS2's default one serves as the attribute too.
            if first != key and not (key in combinations and first in (ATTRIBUTE, *combinations)):
                yield _used_twice(key, identifier)


def checked_dhis2(typed: Mapping[str, str]) -> dict[str, str]:
    """The settings as they are stored, from keys and values as people write them. Raises Dhis2Error."""
    given = {_folded(key): (key, text) for key, value in typed.items() if (text := " ".join(value.split()))}
    values = {}
    if bands := given.pop(_folded(AGE_BANDS), None):
        try:
            values[AGE_BANDS] = ", ".join(band.label for band in parse_age_bands(bands[1]))
        except AgeBandError as error:
            raise Dhis2Error(AGE_BANDS, error.template, **error.values) from error
    answer = given.pop(_folded(SPECIES_TOTALS), ("", ""))[1].casefold()
    if answer in _YES:
        values[SPECIES_TOTALS] = "yes"
    elif answer not in _NO:
        raise Dhis2Error(SPECIES_TOTALS, N_("Write yes or no."))
    for key in (ORG_UNIT, *ELEMENTS, ATTRIBUTE, NO_ZERO, *Dhis2Settings(values).combination_keys):
        if found := given.pop(_folded(key), None):
            values[key] = found[1]
    for key, _ in given.values():
        raise Dhis2Error(
            key, N_("“%(name)s” is not a DHIS2 setting, nor one of the age bands with a sex."), name=key[:50]
        )
    settings = Dhis2Settings(values)
    for fault in (*settings.faults(), *_muddled_groups(settings)):
        raise fault
    return values


def dhis2_settings(connection: sqlite3.Connection) -> Dhis2Settings:
    rows = connection.execute("SELECT key, value FROM clinic WHERE key GLOB 'dhis2_*' AND value != ''")
    return Dhis2Settings({row["key"]: row["value"] for row in rows})


def save_dhis2(connection: sqlite3.Connection, values: Mapping[str, str]) -> None:
    """Replace all of the DHIS2 settings by those that `checked_dhis2` returned.

    Raises Dhis2Error for new age bands that come without their combinations, where the former bands had theirs.
    """
    former, new = dhis2_settings(connection), Dhis2Settings(values)
    if former.combinations != [""]:
        for key in new.combination_keys:
            if key not in former.combination_keys and not new[key]:
                raise Dhis2Error(key, N_("Nothing is saved until each new age band has its combinations."))
    connection.execute("DELETE FROM clinic WHERE key GLOB 'dhis2_*'")
    connection.executemany("INSERT INTO clinic (key, value) VALUES (?, ?)", values.items())


def _muddled_groups(settings: Dhis2Settings) -> Iterator[Dhis2Error]:
    """A combination is shared only as a data set shares it: by both sexes at every age, or by all ages of a sex."""
    groups = [(band.label, sex) for band in settings.age_bands for sex in Sex if settings[group_key(band.label, sex)]]
    identifier = {group: settings[group_key(*group)] for group in groups}
    by_sex = len({(band, identifier[band, sex]) for band, sex in groups}) > len({band for band, _ in groups})
    by_age = len({(sex, identifier[band, sex]) for band, sex in groups}) > len({sex for _, sex in groups})
    meanings: dict[str, object] = {}
    for band, sex in groups:
        meaning = (by_age and band, by_sex and sex)
        if meanings.setdefault(identifier[band, sex], meaning) != meaning:
            yield _used_twice(group_key(band, sex), identifier[band, sex])
    if settings[UNRECORDED] in meanings and len(meanings) > 1:
        yield _used_twice(UNRECORDED, settings[UNRECORDED])


def _used_twice(key: str, identifier: str) -> Dhis2Error:
    return Dhis2Error(key, N_("%(identifier)s is given twice. It can stand for only one thing."), identifier=identifier)


def _folded(key: str) -> str:
    return re.sub(r"[^0-9a-z<+]", "", key.casefold())
