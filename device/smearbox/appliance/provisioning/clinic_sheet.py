"""The supervisor's sheet of clinics, with one row for each box."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from smearbox.appliance.provisioning.box_settings import (
    RULES,
    BoxSettings,
    SettingError,
    checked_setting,
    mistake_in,
    shortened_name,
)
from smearbox.errors import SmearboxError, TranslatableError
from smearbox.exam.competence import ControlSlide
from smearbox.records.dhis2 import ORG_UNIT, Dhis2Error, checked_dhis2
from smearbox.tables import TableError, TableRow, plain_word, read_table
from smearbox.translations import N_

_CONTROLS = "control_slides"
_COLUMNS = {
    "clinic": ("clinic name", "facility", "health facility", "clinique", "formation sanitaire", "unidade sanitária"),
    "name": ("box", "box name", "wifi", "wifi name", "ssid"),
    "password": ("box password", "wifi password", "mot de passe", "senha"),
    "country": ("pays", "país"),
    "time_zone": ("fuseau horaire", "fuso horário"),
    "language": ("langue", "língua", "idioma"),
    "clinic_wifi_name": ("clinic wifi",),
    "clinic_wifi_password": (),
    "clinic_wifi_address": (),
    "motors": ("moteurs", "motores"),
    ORG_UNIT: ("org unit", "organisation unit", "organization unit", "dhis2 organisation unit"),
    _CONTROLS: ("controls",),
}
_MOST_MISTAKES = 20


class SheetError(SmearboxError):
    """A sheet or a settings file has mistakes. The message has a line for each."""

    def __init__(self, mistakes: Sequence[TranslatableError]) -> None:
        super().__init__("\n".join(map(str, mistakes)))
        self.mistakes = mistakes


@dataclass(frozen=True)
class ClinicSheet:
    """Each row's settings, in which the password may be empty, and the headings of the columns that were not read."""

    boxes: Sequence[BoxSettings]
    unread_headings: Sequence[str]

    def boxes_called(self, name: str) -> list[BoxSettings]:
        """The box of this Wi-Fi name, or else the boxes of this clinic."""
        word = plain_word(name)
        named = [box for box in self.boxes if plain_word(box.name) == word]
        return named or [box for box in self.boxes if plain_word(box.clinic) == word]


def read_clinic_sheet(
    content: bytes, *, controls: Sequence[ControlSlide] | None = (), defaults: Mapping[str, str] | None = None
) -> ClinicSheet:
    """Check every row. `defaults` fill empty cells, and a row gets the `controls` that it names, or else all.

    With None for `controls`, their column is among those not read.
    """
    columns = {name: others for name, others in _COLUMNS.items() if controls is not None or name != _CONTROLS}
    table = read_table(content, columns, required=("clinic",))
    boxes: dict[int, BoxSettings] = {}
    mistakes: list[TranslatableError] = []
    for row in table.rows:
        try:
            boxes[row.number] = _box(row, controls or (), defaults or {})
        except TableError as error:
            mistakes.append(error)
        except SettingError as error:
            mistakes.append(SettingError(N_("Row %(row)d, %(cause)s"), row=row.number, cause=error))
    if mistakes := mistakes or list(_clashes(boxes)):
        raise SheetError(mistakes[:_MOST_MISTAKES])
    return ClinicSheet(list(boxes.values()), [heading for heading in table.other_headings if not _is_dhis2(heading)])


def clinic_names(content: bytes) -> list[str]:
    """The sheet's different clinics, whatever else it holds."""
    table = read_table(content, _COLUMNS, required=("clinic",))
    return list(dict.fromkeys(" ".join(row["clinic"].split()) for row in table.rows if row["clinic"]))


def _box(row: TableRow, controls: Sequence[ControlSlide], defaults: Mapping[str, str]) -> BoxSettings:
    if not row["clinic"]:
        raise SettingError(N_("clinic: it is empty."))
    values = {}
    for key in RULES:
        text = row.code(key) or defaults.get(key, "") or (shortened_name(row["clinic"]) if key == "name" else "")
        values[key] = checked_setting(key, text)
    if values["clinic_wifi_name"] and not values["clinic_wifi_password"]:
        raise SettingError(N_("clinic wifi password: it is empty, and the box does not join an open network."))
    box = BoxSettings(dhis2=_dhis2(row), control_slides=_named_controls(row.code(_CONTROLS), controls))
    return box.changed(values)


def _is_dhis2(heading: str) -> bool:
    return plain_word(heading).startswith("dhis2")


def _dhis2(row: TableRow) -> tuple[tuple[str, str], ...]:
    typed = {heading: cell for heading, cell in row.others.items() if _is_dhis2(heading)} | {ORG_UNIT: row[ORG_UNIT]}
    try:
        return tuple(checked_dhis2(typed).items())
    except Dhis2Error as error:
        raise mistake_in(error.key, error) from None


def _named_controls(cell: str, controls: Sequence[ControlSlide]) -> tuple[ControlSlide, ...]:
    if not cell:
        return tuple(controls)
    known = {slide.code.casefold(): slide for slide in controls}
    codes = [] if cell.casefold() == "none" else [code.strip() for code in cell.replace(";", ",").split(",")]
    for code in codes:
        if code and code.casefold() not in known:
            raise SettingError(
                N_("control slides: '%(code)s' is not in the sheet of known results that --controls names."), code=code
            )
    return tuple(dict.fromkeys(known[code.casefold()] for code in codes if code))


def _clashes(boxes: Mapping[int, BoxSettings]) -> Iterable[SettingError]:
    names: dict[str, int] = {}
    units: dict[str, int] = {}
    for number, box in boxes.items():
        if (first := names.setdefault(plain_word(box.name), number)) != number:
            yield SettingError(
                N_("Rows %(first)d and %(row)d are both named '%(name)s'. Give each box its own, in a column 'name'."),
                first=first,
                row=number,
                name=box.name,
            )
        if unit := dict(box.dhis2).get(ORG_UNIT):
            first = units.setdefault(unit, number)
            if plain_word(boxes[first].clinic) != plain_word(box.clinic):
                yield SettingError(
                    N_("Rows %(first)d and %(row)d are different clinics with one DHIS2 organisation unit, %(unit)s."),
                    first=first,
                    row=number,
                    unit=unit,
                )
