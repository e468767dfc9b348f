"""A DHIS2 data set as its metadata file describes it, so that identifiers are picked by name, and checked."""

import gzip
import io
import sqlite3
import zipfile
import zlib
from collections.abc import Mapping, Sequence

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from smearbox.errors import TranslatableError
from smearbox.records import dhis2
from smearbox.records.dhis2 import Dhis2Error, Dhis2Settings
from smearbox.translations import N_

LARGEST_METADATA_BYTES = 32 * 2**20

_KEY, _OFFERED_KEY = "data_set", "offered_data_sets"
_MOST_DATA_SETS = 30
_COUNT_TYPES = {"NUMBER", "INTEGER", "INTEGER_POSITIVE", "INTEGER_ZERO_OR_POSITIVE"}
_NOT_METADATA = N_("This is not a data set's metadata. In DHIS2, use Metadata dependency export, with the format JSON.")


class MetadataError(TranslatableError):
    """A file from which no identifier can be picked."""


class DataElement(BaseModel):
    """`combinations` are those that the element is split by. An element that is not split has DHIS2's default."""

    name: str
    combinations: list[str]
    split: bool
    takes_zero: bool


class DataSet(BaseModel):
    """What the box keeps of the file. Every key is a UID, but in `codes`, which leads from a code to its UID."""

    name: str
    elements: dict[str, DataElement]
    combinations: dict[str, str]
    attributes: dict[str, str]
    org_units: dict[str, str]
    codes: dict[str, str]

    def fitted(self, values: Mapping[str, str]) -> dict[str, str]:
        """The settings with what follows from the data set. Raises Dhis2Error where DHIS2 would refuse them."""
        settings = Dhis2Settings(values)
        if self.org_units and settings[dhis2.ORG_UNIT] and settings[dhis2.ORG_UNIT] not in self.org_units:
            raise Dhis2Error(dhis2.ORG_UNIT, N_("The data set is not assigned to this organisation unit."))
        if self.attributes and settings[dhis2.ATTRIBUTE] not in self.attributes:
            raise Dhis2Error(dhis2.ATTRIBUTE, N_("Choose one."))
        elements = {}
        for key in filter(settings.__getitem__, dhis2.ELEMENTS):
            if settings[key] not in self.elements:
                raise Dhis2Error(key, N_("The data set has no such data element."))
            elements[key] = self.elements[settings[key]]
        species = [element for key, element in elements.items() if key in dhis2.SPECIES_ELEMENTS]
        species_totals = bool(species) and not any(element.split for element in species)
        for key, element in elements.items():
            if not (species_totals and key in dhis2.SPECIES_ELEMENTS):
                self._check_split(key, element, settings)
        derived = {
            dhis2.SPECIES_TOTALS: "yes" if species_totals else "",
            dhis2.NO_ZERO: " ".join(settings[key] for key, element in elements.items() if not element.takes_zero),
        }
        return {key: value for key, value in {**values, **derived}.items() if value}

    def _check_split(self, key: str, element: DataElement, settings: Dhis2Settings) -> None:
        if settings.combinations == [""] and element.split:
            raise Dhis2Error(key, N_("This data element is split by age or sex. Choose its combinations below."))
        for combination in filter(None, settings.combinations):
            if combination not in element.combinations:
                name = self.combinations.get(combination, combination)
                raise Dhis2Error(key, N_("This data element has no combination “%(name)s”."), name=name)


class _Exported(BaseModel):
    """Any object of the export, with the properties that matter here. A reference has only its id."""

    model_config = ConfigDict(alias_generator=to_camel)

    id: str = ""
    name: str = ""
    code: str = ""
    value_type: str = "NUMBER"
    period_type: str = "Monthly"
    category_combo: "_Exported | None" = None
    data_element: "_Exported | None" = None
    data_set_elements: "tuple[_Exported, ...]" = ()
    organisation_units: "tuple[_Exported, ...]" = ()

    @property
    def combo_id(self) -> str:
        return self.category_combo.id if self.category_combo else ""


class _Export(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    data_sets: list[_Exported]
    data_elements: list[_Exported]
    category_option_combos: list[_Exported] = []
    organisation_units: list[_Exported] = []


def read_data_sets(content: bytes) -> list[DataSet]:
    """The data sets that can take a month's counts, in DHIS2's metadata: JSON, as it is or in a zip or gzip file."""
    try:
        export = _Export.model_validate_json(_unpacked(content).decode("utf-8-sig"))
    except (ValidationError, ValueError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise MetadataError(_NOT_METADATA) from error
    if not export.data_sets:
        raise MetadataError(_NOT_METADATA)
    if not (monthly := [each for each in export.data_sets if each.period_type.casefold() == "monthly"]):
        raise MetadataError(N_("This data set is not monthly, so DHIS2 would refuse a month's totals for it."))
    if len(monthly) > _MOST_DATA_SETS:
        raise MetadataError(N_("This file has %(number)d data sets. Export one."), number=len(export.data_sets))
    if not (usable := [data_set for each in monthly if (data_set := _data_set(each, export)).elements]):
        raise MetadataError(N_("This data set has no data element that takes a number."))
    return sorted(usable, key=lambda data_set: data_set.name.casefold())


def _data_set(data_set: _Exported, export: _Export) -> DataSet:
    by_combo: dict[str, dict[str, str]] = {}
    for option in export.category_option_combos:
        by_combo.setdefault(option.combo_id, {})[option.id] = option.name
    # A data set may give one of its elements another category combination than the element's own.
    overrides = {each.data_element.id: each.combo_id for each in data_set.data_set_elements if each.data_element}
    elements: dict[str, DataElement] = {}
    combinations: dict[str, str] = {}
    for element in sorted(export.data_elements, key=lambda each: each.name.casefold()):
        if element.id in overrides and element.value_type in _COUNT_TYPES:
            options = by_combo.get(overrides[element.id] or element.combo_id, {})
            elements[element.id] = DataElement(
                name=element.name,
                combinations=list(options),
                split=_is_split(options),
                takes_zero=element.value_type != "INTEGER_POSITIVE",
            )
            combinations |= options if _is_split(options) else {}
    attributes = by_combo.get(data_set.combo_id, {})
    unit_names = {unit.id: unit.name for unit in export.organisation_units}
    coded = (*export.data_elements, *export.category_option_combos, *export.organisation_units)
    return DataSet(
        name=data_set.name,
        elements=elements,
        combinations=dict(sorted(combinations.items(), key=lambda each: each[1].casefold())),
        attributes=attributes if _is_split(attributes) else {},
        org_units={unit.id: unit_names.get(unit.id, unit.name) for unit in data_set.organisation_units},
        codes={each.code: each.id for each in coded if each.code},
    )


def stored_data_set(connection: sqlite3.Connection) -> DataSet | None:
    row = connection.execute("SELECT value FROM clinic WHERE key = ?", (_KEY,)).fetchone()
    return DataSet.model_validate_json(row["value"]) if row else None


def offered_data_sets(connection: sqlite3.Connection) -> list[DataSet]:
    """Those of a file that had several, until one is chosen."""
    row = connection.execute("SELECT value FROM clinic WHERE key = ?", (_OFFERED_KEY,)).fetchone()
    return TypeAdapter(list[DataSet]).validate_json(row["value"]) if row else []


def store_data_sets(connection: sqlite3.Connection, data_sets: Sequence[DataSet]) -> None:
    """Replace what is kept. One data set is in use at once, and several are offered."""
    connection.execute("DELETE FROM clinic WHERE key IN (?, ?)", (_KEY, _OFFERED_KEY))
    if texts := [data_set.model_dump_json() for data_set in data_sets]:
        row = (_OFFERED_KEY, f"[{','.join(texts)}]") if texts[1:] else (_KEY, texts[0])
        connection.execute("INSERT INTO clinic (key, value) VALUES (?, ?)", row)


def _is_split(options: Mapping[str, str]) -> bool:
    return any(name != "default" for name in options.values())


def _unpacked(content: bytes) -> bytes:
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/")]
            with archive.open(min(names, key=len)) as member:
                content = member.read(LARGEST_METADATA_BYTES + 1)
    elif content.startswith(b"\x1f\x8b"):
        with gzip.open(io.BytesIO(content)) as stream:
            content = stream.read(LARGEST_METADATA_BYTES + 1)
    if len(content) > LARGEST_METADATA_BYTES:
        raise MetadataError(N_("This file is larger than one data set's metadata. Export the malaria data set alone."))
    return content
