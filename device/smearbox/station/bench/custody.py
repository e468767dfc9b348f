"""The rule that keeps patients apart: the camera counts film only for the slide that a reader has named.

A naming holds until the box has any reason to think that the slide was changed. Only the answer to "Which slide is on
the stage?" makes a new one, with one exception: whoever ended the last slide names the next by starting it.
"""

from collections.abc import Callable
from dataclasses import dataclass

from smearbox.vision.frame_gates import Reason

# What the camera sees while a slide is being changed, and for how long the reader may stray off the film instead.
_NO_FILM = (Reason.EMPTY, Reason.DARK, Reason.BURNT_OUT, Reason.NOT_A_FILM, Reason.UNREADABLE)
_OFF_FILM_MOVING_S, _OFF_FILM_BETWEEN_PRESSES_S = 2.0, 5.0


@dataclass(frozen=True)
class Hand:
    """A reader on one phone. A script has no `phone`."""

    reader: str
    phone: str = ""


class Custody:
    """Whether the slide on the stage is `named`, and its `keeper`: who named it, until another hand uses the stage."""

    def __init__(self, now_s: Callable[[], float], long_pause_s: float) -> None:
        self.named = False
        self.keeper: Hand | None = None
        self.ended = True
        self._now_s, self._long_pause_s = now_s, long_pause_s
        self._active_at_s = now_s()
        self._off_film_since_s: float | None = None
        self._has_counted = False

    @property
    def off_film(self) -> bool:
        return self._off_film_since_s is not None

    @property
    def just_named(self) -> bool:
        """Whether nothing has been counted since the reader's word."""
        return self.named and not self._has_counted

    def is_free_for(self, hand: Hand) -> bool:
        """Whether nobody else can believe that the button is theirs."""
        return self.ended and self.keeper == hand

    def name(self, hand: Hand) -> None:
        # To agree with a colleague who is counting does not take the stage from them.
        self.keeper = None if self.named and self.keeper != hand else hand
        self.named, self.ended, self._has_counted = True, False, False
        self.note_work()

    def touch(self, hand: Hand | None) -> None:
        """Somebody uses the stage. None is nobody whom the box can trust with the next slide."""
        if hand != self.keeper:
            self.keeper = None

    def doubt(self) -> None:
        self.named = False

    def change_slide(self, *, ended: bool) -> None:
        """The named slide has left the objective. Unless it has `ended`, a slide is still waiting to be counted."""
        self.named, self.ended = False, ended

    def note_work(self, *, counted: bool = False) -> None:
        self._active_at_s, self._off_film_since_s = self._now_s(), None
        self._has_counted |= counted

    def note_view(self, reason: Reason | None) -> None:
        """Take in why the latest picture is of no use, if it is not. Blur says nothing about the slide."""
        if reason in (None, Reason.REPEAT):
            self._off_film_since_s = None
        elif reason in _NO_FILM:
            if self._off_film_since_s is None:
                self._off_film_since_s = self._now_s()
            # Before the first field, the reader is still putting the slide on and finding its film.
            if self._has_counted and self._off_film_s() >= _OFF_FILM_BETWEEN_PRESSES_S:
                self.doubt()

    def check_the_time(self, *, moving: bool) -> None:
        """A slide can be changed in a long pause, and in a moment off the film while every frame is counted."""
        paused = self._now_s() - self._active_at_s > self._long_pause_s
        if paused or (moving and self._off_film_s() >= _OFF_FILM_MOVING_S):
            self.doubt()

    def _off_film_s(self) -> float:
        return 0.0 if self._off_film_since_s is None else self._now_s() - self._off_film_since_s
