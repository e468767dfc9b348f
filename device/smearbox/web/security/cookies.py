"""The browser's cookie, which holds its session token, its CSRF token and its language."""

import secrets
from contextlib import suppress
from pathlib import Path

from flask import Flask, Request
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from itsdangerous import BadData

from smearbox.records.durable import write_durably

_SECRET_BYTES = 32


class UndatedCookies(SecureCookieSessionInterface):
    """Flask's own would expire whenever a phone sets the box's clock. `Sessions` does the expiring."""

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession:
        serializer = self.get_signing_serializer(app)
        assert serializer is not None
        try:
            return self.session_class(serializer.loads(request.cookies.get(self.get_cookie_name(app), "")))
        except BadData:
            return self.session_class()


def box_secret(path: Path) -> bytes:
    """This box's own, kept so that a form that was open through a power cut still works. No backup holds it."""
    with suppress(OSError):
        if len(kept := path.read_bytes()) == _SECRET_BYTES:
            return kept
    secret = secrets.token_bytes(_SECRET_BYTES)
    with suppress(OSError):
        write_durably(path, secret)
        path.chmod(0o600)
    return secret
