"""Forms that edit something stored. Such a form changes only what its user changed, however old its page is.

The page carries the values that it showed. A field that comes back as it was shown takes the value that is stored now.
If somebody else has changed a field that the user changed too, nothing is saved: the form is shown again with the
user's answers, and says what differs. Answers that only make sense together count as one field.
"""

import threading
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Generic, TypeVar

from flask import request
from flask_babel import gettext
from pydantic import BaseModel
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import BadRequest
from wtforms import BooleanField, Field, PasswordField
from wtforms.fields import SelectFieldBase
from wtforms.form import BaseForm

from smearbox.web.resuming import take_unsaved_answers

_Form = TypeVar("_Form", bound=BaseForm)
_one_at_a_time = threading.Lock()


class _Shown(BaseModel):
    """Each field as a browser would send it untouched, and the facts that stood beside the form."""

    values: dict[str, list[str]]
    facts: dict[str, str]
    suggested: bool = False

    def packed(self) -> str:
        return urlsafe_b64encode(self.model_dump_json().encode()).decode()


@dataclass(frozen=True)
class Edit(Generic[_Form]):
    """`shown` goes into the page. `differences` are what others have changed since the former page was shown."""

    form: _Form
    shown: str
    differences: list[str]
    conflicts: bool

    def may_be_saved(self) -> bool:
        return request.method == "POST" and self.form.validate() and not self.conflicts

    @property
    def status(self) -> int:
        """That of the page, when it is shown and nothing was saved."""
        return 422 if request.method == "POST" else 200


@contextmanager
def editing() -> Iterator[None]:
    """Hold this from reading what is stored until the edit is saved, so that no other edit comes between."""
    # This reads the body first, which may arrive slowly.
    with _one_at_a_time if request.form else nullcontext():
        yield


def edit_of(
    stored: Callable[[], _Form],
    filled: "Callable[[MultiDict[str, str]], _Form]",
    facts: Mapping[str, str] | None = None,
    *,
    together: Collection[str] = (),
    suggested: bool = False,
) -> Edit[_Form]:
    """This request's edit. `stored` makes the form from the records, and `filled` from answers.

    `facts` are what the answers rest on, by their labels. A change in any of them is a conflict too.
    `together` names the fields that are all the user's or all as stored, and never a mixture.
    `suggested` says that the form proposes what is not stored yet, so that all the answers to it will be the user's.
    """
    unsaved, present = take_unsaved_answers(), stored()
    now = _shown(present, facts, suggested=suggested)
    answers = MultiDict(request.form if request.method == "POST" else unsaved)
    if request.method != "POST" and not any(name in present for name in answers):
        return Edit(present, now.packed(), [], conflicts=False)
    try:
        then = _Shown.model_validate_json(urlsafe_b64decode(answers["shown"])) if "shown" in answers else now
    except ValueError as error:
        raise BadRequest from error

    changes = [(label, then.facts.get(label, fact), fact) for label, fact in now.facts.items()]
    changes = [(label, before, after) for label, before, after in changes if before != after]
    conflicts = bool(changes)
    sent = _shown(filled(answers), facts).values
    units = [list(together), *([name] for name in now.values if name not in together)]
    for unit in () if then.suggested else units:
        before, theirs, mine = ({name: each.get(name, []) for name in unit} for each in (then.values, now.values, sent))
        conflicts |= theirs != before and mine not in (before, theirs)
        for field in (present[name] for name in unit if theirs[name] != before[name]):
            old, new = before[field.name], theirs[field.name]
            changes.append((str(field.label.text), _in_words(field, old), _in_words(field, new)))
            if mine == before:
                answers.setlist(field.name, new or ([] if isinstance(field, SelectFieldBase) else [""]))
    return Edit(filled(answers), now.packed(), [_difference(*change) for change in changes], conflicts)


def unedited(stored: _Form) -> Edit[_Form]:
    return Edit(stored, _shown(stored, None).packed(), [], conflicts=False)


def _shown(form: BaseForm, facts: Mapping[str, str] | None, *, suggested: bool = False) -> _Shown:
    fields = [field for field in form if not isinstance(field, PasswordField) and field.name != "csrf_token"]
    return _Shown(
        values={field.name: _as_sent(field) for field in fields}, facts=dict(facts or {}), suggested=suggested
    )


def _as_sent(field: Field) -> list[str]:
    if isinstance(field, SelectFieldBase):
        return sorted({str(value) for value, _label, chosen, _more in field.iter_choices() if chosen and value})
    text = field._value()  # type: ignore[attr-defined]
    return [text] if text and (field.data or not isinstance(field, BooleanField)) else []


def _in_words(field: Field, values: list[str]) -> str:
    if isinstance(field, BooleanField):
        return str(gettext("Yes") if values else gettext("No"))
    choices = field.iter_choices() if isinstance(field, SelectFieldBase) else ()
    labels = {str(value): str(label) for value, label, _chosen, _more in choices}
    return ", ".join(labels.get(value, value) for value in values)


def _difference(label: str, before: str, after: str) -> str:
    before, after = (text or gettext("not recorded") for text in (before, after))
    return str(gettext("%(detail)s: was %(before)s, now %(after)s", detail=label, before=before, after=after))
