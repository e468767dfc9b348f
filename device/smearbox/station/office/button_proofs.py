"""Proof that someone has the box in hand: they ask from a phone, and then press its physical button."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from smearbox.errors import SmearboxError
from smearbox.translations import N_

PRESSES_NEEDED, CLAIM_S = 5, 60


class ClaimError(SmearboxError):
    """A claim that cannot go on. Its message is in the catalogues."""


@dataclass(frozen=True)
class Claim:
    key: str
    name: str
    pin: str = field(repr=False)
    made_s: float
    presses_before: int
    browser: str | None


class ButtonProofs:
    """One claim at a time, so that presses meant for one phone never let another in."""

    def __init__(self, elapsed_s: Callable[[], float], presses: Callable[[], int], idle_s: Callable[[], float]) -> None:
        self._elapsed_s, self._presses, self._idle_s = elapsed_s, presses, idle_s
        self._claim: Claim | None = None
        self._lock = threading.Lock()

    def make(self, name: str, pin: str, browser: str | None = None) -> str:
        """Returns the claim's key. The `browser` that made the standing claim may ask again, and starts afresh."""
        with self._lock:
            standing = self._claim if self._claim and self._age_s(self._claim) <= CLAIM_S else None
            if standing and (browser is None or browser != standing.browser):
                raise ClaimError(N_("Another phone is asking already. Do not press the button. Try again in a minute."))
            key = standing.key if standing else secrets.token_urlsafe(16)
            self._claim = Claim(key, name, pin, self._elapsed_s(), self._presses(), browser)
            return self._claim.key

    def presses_left(self, key: str) -> int:
        with self._lock:
            return self._presses_left(self._standing(key))

    def redeem(self, key: str) -> Claim | None:
        """The claim, once, when the button has been pressed enough."""
        with self._lock:
            claim = self._standing(key)
            if self._presses_left(claim):
                return None
            self._claim = None
            return claim

    def _standing(self, key: str) -> Claim:
        claim = self._claim
        if claim is None or claim.key != key or self._age_s(claim) > CLAIM_S:
            raise ClaimError(N_("The button was not pressed in time. Try again."))
        # Otherwise anyone on the Wi-Fi could ask, and wait for the microscopist to count five fields.
        if self._idle_s() <= self._age_s(claim):
            self._claim = None
            raise ClaimError(N_("The button is counting a slide. Park the slide or restart the box, and try again."))
        return claim

    def _presses_left(self, claim: Claim) -> int:
        return max(claim.presses_before + PRESSES_NEEDED - self._presses(), 0)

    def _age_s(self, claim: Claim) -> float:
        return self._elapsed_s() - claim.made_s
