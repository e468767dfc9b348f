"""smearbox.txt, the settings file on the card's boot partition, which people edit in Notepad."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from smearbox.appliance.provisioning.box_settings import (
    CLINIC_WIFI_KEYS,
    RULES,
    BoxSettings,
    SettingError,
    checked_setting,
    mistake_in,
    spelled,
)
from smearbox.exam.competence import ControlError, ControlSlide, control_slide
from smearbox.records.dhis2 import Dhis2Error, checked_dhis2
from smearbox.translations import N_

FILE_NAME = "smearbox.txt"
FORMAT = "2"
LARGEST_BYTES = 64 * 1024

_INTRODUCTION = """\
# Settings of this smearbox. Edit what follows each = sign, save, and put the card back in the box.
# If there is a mistake, the box explains it in smearbox-problems.txt, beside this file.
# A note may follow a value, after a space and a #. Put a name or password that holds a # between "quotes".
"""
_COMMENTS = {
    "clinic": "The clinic's name, as it is to stand on reports.",
    "name": "The name of the box's Wi-Fi. Left empty, the box chooses one and writes it here.",
    "password": "Its password: 8 to 63 characters, no accents. Left empty, the box makes one and writes it here.",
    "country": "The country where the box is used, as two letters, such as UG. It sets the radio's legal limits.",
    "time_zone": "Such as Africa/Kampala. Left empty, the box follows the phone that gives it the time.",
    "language": "The language that pages start in: en, fr or pt.",
    "clinic_wifi_name": "To join the clinic's own Wi-Fi instead. While that is away, the box offers its own.",
    "clinic_wifi_password": "The clinic's Wi-Fi must have a password.",
    "clinic_wifi_address": "A free address on the clinic's Wi-Fi, such as 192.168.1.50, where phones find the page.",
    "motors": "Only with a motorised stage: its board and port, such as grbl:/dev/ttyUSB0 or sangaboard:/dev/ttyAMA0.",
}
_LINE = re.compile(r"(?P<key>[^=:]+)[=:](?P<value>.*)")
_CONTROL_KEY = "control_slide"
_QUOTED = re.compile(r"""(?:"(.*)"|'(.*)'|\u201c(.*)\u201d)(?:\s*#.*)?""")
_FORMAT_LINE = re.compile(r"""format\s*[=:]\s*["']?(\d+)""", re.IGNORECASE)
_NAMES = ("name", "clinic_wifi_name", "clinic", _CONTROL_KEY)
# Where a note begins. No country or identifier holds a #, but "Lab #2", "Ward #B" and "#1 Lab" are names.
_ANY_NOTE = re.compile("#")
_NOTE_IN_NAME = re.compile(r"^#(?:\s|$)|\s#(?!\d|\s?\w{1,2}(?:$|\s+#))")
_NOTE_IN_PASSWORD = re.compile(r"(?:^|\s)#(?:\s|$)|\s\s#|\t#")
# Format 1 had no notes, and wrote the name Lab #north and the password two # words without quotes.
_OLD_NOTE_IN_NAME = re.compile(r"(?:^|\s)#\s(?!\w{1,2}$)|(?:\s\s|\t)#")
_OLD_NOTE_IN_PASSWORD = re.compile(r"(?:\s\s|\t)#\s")

_T = TypeVar("_T")


@dataclass(frozen=True)
class ParsedSettings:
    settings: BoxSettings
    mistakes: tuple[SettingError, ...] = ()


def read_settings(path: Path, former: BoxSettings = BoxSettings()) -> ParsedSettings:  # noqa: B008 (frozen)
    """The file's settings, with the former value wherever it has a mistake, and all of them if it is missing."""
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_BYTES + 1)
    except FileNotFoundError:
        return ParsedSettings(former)
    except OSError as error:
        unreadable = SettingError(N_("The file cannot be read: %(reason)s."), reason=error.strerror)
        return ParsedSettings(former, (unreadable,))
    return decode_settings(content, former)


def decode_settings(content: bytes, former: BoxSettings) -> ParsedSettings:
    if len(content) > LARGEST_BYTES:
        too_large = SettingError(N_("The file is far too large. Delete it, and the box will write a new one."))
        return ParsedSettings(former, (too_large,))
    return parse_settings(content.decode(json.detect_encoding(content), errors="replace"), former)


def parse_settings(text: str, former: BoxSettings) -> ParsedSettings:
    lines = [(number, line) for number, line in enumerate(map(str.strip, text.splitlines()), 1) if line[:1] not in "#"]
    formats = {match[1] for _, line in lines if (match := _FORMAT_LINE.match(line))}
    given = _Given(
        name_note=_OLD_NOTE_IN_NAME if "1" in formats else _NOTE_IN_NAME,
        password_note=_NOTE_IN_PASSWORD if FORMAT in formats else _OLD_NOTE_IN_PASSWORD,
    )
    mistakes = []
    for number, line in lines:
        try:
            given.read(line)
        except (SettingError, ControlError) as error:
            mistakes.append(SettingError(N_("Line %(line)d: %(cause)s"), line=number, cause=error))
    settings = former.changed(given.values)
    if given.control_slides:
        settings = replace(settings, control_slides=tuple(given.control_slides.values()))
    try:
        settings = replace(settings, dhis2=tuple(checked_dhis2(given.dhis2).items()) or former.dhis2)
    except Dhis2Error as error:
        mistakes.append(mistake_in(error.key, error))
    if settings.clinic_wifi_name and not settings.clinic_wifi_password:
        mistakes.append(
            SettingError(N_("The clinic's Wi-Fi has no password here. The box does not join an open network."))
        )
        settings = settings.changed(dict.fromkeys(CLINIC_WIFI_KEYS, ""))
    return ParsedSettings(settings, tuple(mistakes))


@dataclass
class _Given:
    """What the lines so far have said."""

    name_note: re.Pattern[str]
    password_note: re.Pattern[str]
    values: dict[str, str] = field(default_factory=dict)
    dhis2: dict[str, str] = field(default_factory=dict)
    control_slides: dict[str, ControlSlide] = field(default_factory=dict)

    def read(self, line: str) -> None:
        if "\N{REPLACEMENT CHARACTER}" in line:
            raise SettingError(N_("its accents cannot be read. In Notepad, use Save As and choose the encoding UTF-8."))
        if not (match := _LINE.fullmatch(line)):
            raise SettingError(N_("it has no = sign. A line that is only a note must start with #."))
        typed_key = match["key"].strip()
        key = re.sub(r"[\s_-]+", "_", typed_key.lower().replace("wi-fi", "wifi"))
        note = self.password_note if key.endswith("password") else self.name_note if key in _NAMES else _ANY_NOTE
        value = _value(match["value"], note)
        if key == "format":
            if value not in ("1", FORMAT):
                raise SettingError(N_("this box reads formats 1 and %(format)s."), format=FORMAT)
        elif key == _CONTROL_KEY:
            if value:
                slide = _control_slide(value)
                _set_once(self.control_slides, slide.code.casefold(), slide, slide.code)
        elif key.startswith("dhis2"):
            if value:
                _set_once(self.dhis2, typed_key.lower(), value, typed_key)
        elif key not in RULES:
            known = ", ".join(map(spelled, RULES))
            raise SettingError(N_("'%(key)s' is not one of the settings: %(known)s."), key=typed_key, known=known)
        elif value:
            _set_once(self.values, key, checked_setting(key, value), spelled(key))
        else:
            self.values.setdefault(key, "")


def _set_once(given: dict[str, _T], key: str, value: _T, name: str) -> None:
    if given.get(key) not in (None, "", value):
        raise SettingError(N_("%(name)s was already given, with another value."), name=name)
    given[key] = value


def _value(text: str, note: re.Pattern[str]) -> str:
    """What follows the = sign, without its quotes and its note."""
    if quoted := _QUOTED.fullmatch(text.strip()):
        return quoted[quoted.lastindex or 0]
    return note.split(text.strip())[0].strip()


def _control_slide(value: str) -> ControlSlide:
    code, result, species, density = (*map(str.strip, value.rsplit(";", 3)), "", "", "")[:4]
    if not result or not re.fullmatch(r"(\d{1,9}(\.\d\d?)?)?", density):
        raise SettingError(N_("write a control slide as C-07; positive; falciparum; 1200 or as C-08; negative."))
    return control_slide(code, result, species, float(density) if density else None)


def _control_text(slide: ControlSlide) -> str:
    density = "" if slide.per_ul is None else f"{slide.per_ul:.2f}".removesuffix(".00")
    return f"{slide.code}; {'positive' if slide.positive else 'negative'}; {' + '.join(slide.species)}; {density}"


def _line(key: str, value: str) -> str:
    plain = "#" not in value and _value(value, _ANY_NOTE) == value
    return f"{spelled(key)} = {value}\n" if plain else f'{spelled(key)} = "{value}"\n'


def format_settings(settings: BoxSettings) -> bytes:
    entries = [f"# {note}\n{_line(key, getattr(settings, key))}" for key, note in _COMMENTS.items()]
    if settings.dhis2:
        entries.append("# The clinic's DHIS2 identifiers.\n" + "".join(_line(*setting) for setting in settings.dhis2))
    if settings.control_slides:
        slides = "".join(_line(_CONTROL_KEY, _control_text(slide).strip()) for slide in settings.control_slides)
        entries.append(f"# Code; known result; species; parasites per uL. Keep these from the readers.\n{slides}")
    return for_notepad("\n".join([_INTRODUCTION, *entries, f"# Leave this line as it is.\nformat = {FORMAT}\n"]))


def for_notepad(text: str) -> bytes:
    """The text with the byte order mark that makes every version of Notepad open, and save, the file as UTF-8."""
    return text.replace("\n", "\r\n").encode("utf-8-sig")
