"""What several of these pages read from a request, and how they answer one for a file."""

import re
from collections.abc import Callable, Iterable
from datetime import date
from typing import Any

from flask import Response, abort, request
from flask_babel import gettext, lazy_gettext
from werkzeug.exceptions import BadRequest
from wtforms import Field, PasswordField, ValidationError
from wtforms.validators import EqualTo

from smearbox.records.accounts import AccountError, checked_pin
from smearbox.records.totals import Month, latest_month
from smearbox.web.services import services

PAGE_SIZE = 30

_LAST_PAGE = 10_000
_KEYPAD = {"inputmode": "numeric", "autocomplete": "off"}


def today() -> date | None:
    clock = services().clock
    return clock.now().date() if clock.trusted else None


def present_month() -> Month:
    day = today()
    return Month.of(day) if day else latest_month(services().database) or Month.of(services().clock.now())


def asked_month(*, default_offset: int = 0) -> Month:
    if not (text := request.values.get("month")):
        return present_month().plus(default_offset)
    if not (match := re.fullmatch(r"(19[0-9]{2}|2[0-9]{3})-(0[1-9]|1[0-2])", text)):
        abort(400, gettext("Give the month as year and month, such as 2026-03."))
    return Month(int(match[1]), int(match[2]))


def asked_page() -> int:
    """From 0."""
    return min(max(request.args.get("page", 0, type=int), 0), _LAST_PAGE)


def asked_credentials() -> tuple[str, str]:
    """A script's name and PIN."""
    match request.get_json(silent=True):
        case {"name": str(name), "pin": str(pin)}:
            return name, pin
    raise BadRequest('Send JSON such as {"name": "Ama", "pin": "2580"}.')


def download(content: bytes | Iterable[bytes] | Iterable[str], name: str, mimetype: str) -> Response:
    response = Response(content, mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


def passes(check: Callable[[str], object]) -> Callable[[object, Field], None]:
    """A form's validator, from one of the accounts' checks."""

    def validate(_form: object, field: Field) -> None:
        try:
            check(field.data or "")
        except AccountError as error:
            raise ValidationError(gettext(str(error))) from error

    return validate


def pin_field(label: str, *, new: bool = False) -> Any:
    return PasswordField(label, [passes(checked_pin)] if new else [], render_kw=_KEYPAD)


def pin_again_field() -> Any:
    same = EqualTo("pin", lazy_gettext("The two PINs differ."))
    return PasswordField(lazy_gettext("The PIN again"), [same], render_kw=_KEYPAD)
