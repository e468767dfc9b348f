"""Only staff get in: what every request passes before its view, and what every response carries.

Every route needs a signed-in reader, unless one of the decorators here, placed under the route's own, says otherwise.
"""

import ipaddress
import secrets
import socket
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

from flask import Flask, Request, Response, abort, current_app, g, redirect, request, session, url_for
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from flask_babel import gettext
from flask_wtf.csrf import CSRFError, CSRFProtect, validate_csrf
from itsdangerous import BadData
from wtforms import ValidationError

from smearbox.records.accounts import Reader
from smearbox.records.durable import write_durably
from smearbox.station.bench.custody import Hand
from smearbox.web import resuming
from smearbox.web.services import Services, services

_View = TypeVar("_View", bound=Callable[..., Any])

_SECRET_BYTES = 32
_FORM_SECRET = "form-secret"
_DEMO_READER = Reader("Demo", administrator=True)
_SAFE_METHODS = {"GET", "HEAD", "OPTIONS"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; object-src 'none'; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Policy:
    public: bool = False
    administrator: bool = False
    issues_tokens: bool = False
    expires_pages: bool = False
    upload_bytes: int = 2**20


def policy_of(view: object) -> Policy:
    return getattr(view, "policy", Policy())


def public(view: _View) -> _View:
    """Open a view to anyone. It must show no patient data."""
    return _mark(view, public=True)


def issues_tokens(view: _View) -> _View:
    """Mark a view at which a script signs in. It reads and sets no cookie, so it needs no CSRF token."""
    return _mark(view, public=True, issues_tokens=True)


def expires_pages(view: _View) -> _View:
    """Mark a view that calls `expire_open_pages`, so that a second tap on its own page still reaches it."""
    return _mark(view, expires_pages=True)


def administrator(view: _View) -> _View:
    return _mark(view, administrator=True)


def upload_limit(upload_bytes: int) -> Callable[[_View], _View]:
    return lambda view: _mark(view, upload_bytes=upload_bytes)


def _mark(view: _View, **changes: Any) -> _View:
    vars(view)["policy"] = replace(policy_of(view), **changes)
    return view


def current_hand() -> Hand:
    """The reader who is asking, with a random name for their browser. A script has seen no page, and gets none."""
    if "token" in session or not request.path.startswith("/api/"):
        session.setdefault("phone", secrets.token_hex(8))
    return Hand(current_reader().name, session.get("phone", ""))


def current_reader() -> Reader:
    """The reader who is asking, in any view that is not public."""
    return cast(Reader, g.reader)


def audit(action: str, detail: str = "") -> None:
    """Record an act of the current reader's that changes no record, such as an export. Mark `action` with N_."""
    services().station.staff.audit(current_reader().name, action, detail)


def expire_open_pages() -> None:
    """Refuse all that the pages sent so far may ask. In another register, their serial numbers name other patients."""
    config, secret = current_app.config, _new_secret(services().data_dir / _FORM_SECRET)
    config.update(EXPIRED_CSRF_KEY=config["WTF_CSRF_SECRET_KEY"], WTF_CSRF_SECRET_KEY=secret)
    resuming.forget_unsaved_forms()


def wants_json() -> bool:
    """Whether a script is asking, which cannot read a refusal from a page."""
    return request.path.startswith("/api/") or request.accept_mimetypes.best == "application/json"


def install(app: Flask, box: Services, host_names: Collection[str]) -> None:
    app.secret_key = _box_secret(box.data_dir / "cookie-secret")
    app.session_interface = _UndatedCookies()
    app.config.update(
        HOST_NAMES=host_names,
        SESSION_COOKIE_NAME="smearbox-demo" if box.demo else "smearbox",
        SESSION_COOKIE_SAMESITE="Lax",
        # The guard calls CSRFProtect, once it knows who is asking. A time limit would lean on the wall clock.
        WTF_CSRF_ENABLED=False,
        WTF_CSRF_TIME_LIMIT=None,
        WTF_CSRF_SECRET_KEY=_box_secret(box.data_dir / _FORM_SECRET),
    )
    CSRFProtect(app)
    app.context_processor(lambda: {"reader": g.get("reader"), "demo": box.demo})
    app.before_request(_guard)
    resuming.install(app)
    app.after_request(_add_headers)


def _guard() -> ResponseReturnValue | None:
    if not _host_is_ours():
        return Response("This box does not answer to that name. Use the address on its label.", 400, None, "text/plain")
    if request.endpoint == "static":
        return None
    policy = _policy()
    # Werkzeug refuses a body that reaches its limit, and ours is the largest that is allowed.
    request.max_content_length = policy.upload_bytes + 1
    g.reader = _who_is_asking()
    if g.reader is None and not policy.public:
        return _ask_to_sign_in()
    if policy.administrator and not g.reader.administrator:
        abort(403, gettext("Only an administrator may do this."))
    if (request.content_length or 0) > policy.upload_bytes:
        abort(413, gettext("That is too large: the limit is %(megabytes)d MB.", megabytes=policy.upload_bytes >> 20))
    if request.method not in _SAFE_METHODS and not _comes_from_our_page(policy):
        abort(400, gettext("This page is out of date. Load it again, and repeat what you did."))
    return None


def _policy() -> Policy:
    return policy_of(current_app.view_functions.get(request.endpoint or ""))


def _host_is_ours() -> bool:
    """A stranger's page can point its own name at the box (DNS rebinding), but it cannot pose as a bare address."""
    try:
        name = (urlsplit(f"//{request.host}").hostname or "").rstrip(".")
    except ValueError:
        return False
    try:
        ipaddress.ip_address(name)
    except ValueError:
        machine = socket.gethostname()
        ours = {"localhost", machine, f"{machine}.local", *current_app.config["HOST_NAMES"]}
        return name in {each.lower() for each in ours}
    return True


def _bearer_token() -> str | None:
    credentials = request.authorization
    return credentials.token or "" if credentials and credentials.type == "bearer" else None


def _who_is_asking() -> Reader | None:
    if services().demo:
        return _DEMO_READER
    if (token := _bearer_token()) is not None:
        return services().station.staff.sessions.reader_of(token, active=True)
    # A page polls by itself. Only going to another page, or changing something, shows that a person is there.
    by_a_person = request.method not in _SAFE_METHODS or "text/html" in request.headers.get("Accept", "")
    return services().station.staff.sessions.reader_of(session.get("token", ""), active=by_a_person)


def _ask_to_sign_in() -> ResponseReturnValue:
    if wants_json():
        return {"error": gettext("Sign in first."), "code": "unauthorized"}, 401, {"WWW-Authenticate": "Bearer"}
    if request.method == "POST":
        small = (request.content_length or 0) <= resuming.LARGEST_FORM_BYTES
        resuming.keep_unsaved_form(answers=request.form if small and _comes_from_our_page(_policy()) else None)
    # Without the query, which may hold a patient code.
    return redirect(url_for("sign_in.form", next=resuming.current_page().partition("?")[0]))


def _comes_from_our_page(policy: Policy) -> bool:
    if request.origin is not None and request.origin.partition("://")[2] != request.host:
        return False
    # A browser always names the origin of a POST, and the others here carry no cookie that could be borrowed.
    if services().demo or policy.issues_tokens or (g.reader and _bearer_token()):
        return True
    if policy.expires_pages:
        with suppress(ValidationError):
            validate_csrf(request.form.get("csrf_token"), current_app.config.get("EXPIRED_CSRF_KEY"))
            return True
    try:
        current_app.extensions["csrf"].protect()
    except CSRFError:
        return False
    return True


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint != "static":
        # The phone is shared, so nothing of a patient may stay in it after signing out.
        response.headers["Cache-Control"] = "no-store"
    return response


class _UndatedCookies(SecureCookieSessionInterface):
    """Flask's own cookies would expire whenever a phone sets the box's clock. `Sessions` does the expiring."""

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession:
        serializer = self.get_signing_serializer(app)
        assert serializer is not None
        try:
            return self.session_class(serializer.loads(request.cookies.get(self.get_cookie_name(app), "")))
        except BadData:
            return self.session_class()


def _box_secret(path: Path) -> bytes:
    """A key that is kept so that a form that was open through a power cut still works. No backup holds it."""
    with suppress(OSError):
        if len(kept := path.read_bytes()) == _SECRET_BYTES:
            return kept
    return _new_secret(path)


def _new_secret(path: Path) -> bytes:
    secret = secrets.token_bytes(_SECRET_BYTES)
    with suppress(OSError):
        write_durably(path, secret)
        path.chmod(0o600)
    return secret
