"""Decorators that set a view's policy. They go under the route's own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

_View = TypeVar("_View", bound=Callable[..., Any])


@dataclass(frozen=True)
class Policy:
    public: bool = False
    administrator: bool = False
    issues_tokens: bool = False
    upload_bytes: int = 2**20


def policy_of(view: object) -> Policy:
    return getattr(view, "policy", Policy())


def public(view: _View) -> _View:
    """Needs no sign-in, and so must show no patient data."""
    return _mark(view, public=True)


def issues_tokens(view: _View) -> _View:
    """Where a script signs in. It reads and sets no cookie, so it needs no CSRF token."""
    return _mark(view, public=True, issues_tokens=True)


def administrator(view: _View) -> _View:
    return _mark(view, administrator=True)


def upload_limit(upload_bytes: int) -> Callable[[_View], _View]:
    return lambda view: _mark(view, upload_bytes=upload_bytes)


def _mark(view: _View, **changes: Any) -> _View:
    vars(view)["policy"] = replace(policy_of(view), **changes)
    return view
