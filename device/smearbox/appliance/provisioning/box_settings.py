"""The box's own settings, and the rule that each must meet."""

import json
import re
import secrets
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib.resources import files
from ipaddress import IPv4Interface
from typing import TYPE_CHECKING, Self

from smearbox.errors import TranslatableError
from smearbox.translations import LANGUAGES, N_

if TYPE_CHECKING:
    from smearbox.exam.competence import ControlSlide

_LONGEST_NAME_BYTES = 32
_LONGEST_CLINIC = 100
_IN_ENGLISH = {"french": "fr", "portuguese": "pt"}
# Nothing that is misread from a label, and no change of case on a phone's keyboard: 12 of these hold 59 bits.
_PLAIN_CHARACTERS = "abcdefghjkmnpqrstuvwxyz23456789"
# Only the kinds of port that the daemon's unit allows. Root writes the match into a udev rule.
_MOTORS = re.compile(
    r"(?P<board>grbl|sangaboard)\s*[:\s]\s*(?:/?dev/)?"
    r"(?:tty(?P<port>(?:usb|acm|ama)\d{1,3})|serial/by-id/(?P<id>\w[\w.:+=@-]{0,254}))",
    re.IGNORECASE | re.ASCII,
)
CLINIC_WIFI_KEYS = ("clinic_wifi_name", "clinic_wifi_password", "clinic_wifi_address")


class SettingError(TranslatableError, ValueError):
    """A mistake in a settings file or a sheet of clinics. A message in lower case follows the mistake's place."""


@dataclass(frozen=True)
class BoxSettings:
    """What a card says of its box and its clinic. An empty value is one that was not given."""

    name: str = ""
    password: str = ""
    country: str = ""
    time_zone: str = ""
    language: str = ""
    clinic_wifi_name: str = ""
    clinic_wifi_password: str = ""
    clinic_wifi_address: str = ""
    motors: str = ""
    clinic: str = ""
    dhis2: tuple[tuple[str, str], ...] = ()
    control_slides: tuple["ControlSlide", ...] = ()

    def changed(self, values: Mapping[str, str]) -> Self:
        """These settings, with other values for some of those in RULES."""
        return replace(self, **values)  # type: ignore[arg-type]

    def machine_settings(self) -> dict[str, str]:
        """The given settings of the Wi-Fi, clock, language and motors. The clinic's Wi-Fi counts as one."""
        keys = ("name", "password", "country", "time_zone", "language", "motors")
        given = {key: getattr(self, key) for key in keys if getattr(self, key)}
        return given | {key: getattr(self, key) for key in CLINIC_WIFI_KEYS if self.clinic_wifi_name}

    def with_own_secrets(self) -> Self:
        """These settings, with a name and a password that no other box has, where there was none."""
        return replace(
            self,
            name=self.name or f"smearbox-{_random_text(4)}",
            password=self.password or "-".join(_random_text(4) for _ in range(3)),
        )

    def without_secrets(self) -> Self:
        return replace(self, password="", clinic_wifi_password="")


def checked_changes(content: bytes) -> dict[str, str]:
    """The settings in a JSON object, each of which meets its rule. Raises ValueError for anything else."""
    try:
        rules = {key: (RULES[key], value) for key, value in json.loads(content).items()}
        return {key: "" if value == "" else rule(value) for key, (rule, value) in rules.items()}
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("these are not settings") from error


def spelled(key: str) -> str:
    """A setting's key as people write it."""
    return key.replace("_", " ")


def mistake_in(key: str, cause: TranslatableError) -> SettingError:
    return SettingError(N_("%(setting)s: %(cause)s"), setting=spelled(key), cause=cause)


def checked_setting(key: str, value: str) -> str:
    """A value's usual spelling. Raises SettingError, which names the setting, where the value breaks its rule."""
    try:
        return value and RULES[key](value)
    except SettingError as error:
        raise mistake_in(key, error) from None


def shortened_name(text: str) -> str:
    """As much of a text as fits a Wi-Fi's name."""
    return text.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore").strip()


def _random_text(length: int) -> str:
    return "".join(secrets.choice(_PLAIN_CHARACTERS) for _ in range(length))


def _wifi_name(value: str) -> str:
    value = unicodedata.normalize("NFC", value)
    if len(value.encode()) > _LONGEST_NAME_BYTES:
        raise SettingError(N_("a Wi-Fi name has at most 32 letters, and an accented one counts as two."))
    if not value.isprintable():
        raise SettingError(N_("it holds an invisible character, so type it again."))
    return value


def _wifi_password(value: str) -> str:
    if not 8 <= len(value) <= 63:
        raise SettingError(N_("a Wi-Fi password has 8 to 63 characters."))
    if not (value.isascii() and value.isprintable()):
        raise SettingError(N_("a Wi-Fi password cannot hold accents or curly quotes."))
    return value


def _clinic(value: str) -> str:
    value = unicodedata.normalize("NFC", " ".join(value.split()))
    if len(value) > _LONGEST_CLINIC:
        raise SettingError(N_("a clinic's name has at most 100 letters."))
    if not value.isprintable():
        raise SettingError(N_("it holds an invisible character, so type it again."))
    return value


def _country(value: str) -> str:
    rows = (line.split("\t") for line in _table("zoneinfo/iso3166.tab") if not line.startswith("#"))
    for code, name in rows:
        if value.casefold() in (code.casefold(), name.casefold()):
            return code
    raise SettingError(N_("'%(value)s' is not a country's two-letter code, such as UG or MZ."), value=value)


def _time_zone(value: str) -> str:
    for zone in _table("zones"):
        if value.replace(" ", "_").casefold() == zone.casefold():
            return zone
    raise SettingError(N_("'%(value)s' is not a time zone such as Africa/Kampala."), value=value)


def _language(value: str) -> str:
    for code, name in LANGUAGES.items():
        if _IN_ENGLISH.get(value.casefold(), value.casefold()) in (code, name.casefold()):
            return code
    raise SettingError(N_("'%(value)s' is not one of %(languages)s."), value=value, languages=", ".join(LANGUAGES))


def _address(value: str) -> str:
    try:
        return str(IPv4Interface(value if "/" in value else f"{value}/24"))
    except ValueError:
        raise SettingError(N_("'%(value)s' is not an address such as 192.168.1.50."), value=value) from None


def _motors(value: str) -> str:
    if not (named := _MOTORS.fullmatch(value)):
        raise SettingError(
            N_("'%(value)s' is not a board and its port, such as grbl:/dev/ttyUSB0 or sangaboard:/dev/ttyAMA0."),
            value=value,
        )
    device = f"tty{named['port'].upper()}" if named["port"] else f"serial/by-id/{named['id']}"
    return f"{named['board'].lower()}:/dev/{device}"


def _table(name: str) -> list[str]:
    return files("tzdata").joinpath(name).read_text(encoding="utf-8").splitlines()


# Each gives a value's usual spelling, or raises SettingError with what is wrong. None repeats a password.
RULES: dict[str, Callable[[str], str]] = {
    "clinic": _clinic,
    "name": _wifi_name,
    "password": _wifi_password,
    "country": _country,
    "time_zone": _time_zone,
    "language": _language,
    "clinic_wifi_name": _wifi_name,
    "clinic_wifi_password": _wifi_password,
    "clinic_wifi_address": _address,
    "motors": _motors,
}
