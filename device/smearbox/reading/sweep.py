"""Decide, for each frame of a sweep, which film to search and what to tell the microscopist."""

import cmath
from dataclasses import dataclass, field

import cv2

from smearbox.reading.outcome import Hint
from smearbox.reading.strips import Strip, strips_over, whole_frame
from smearbox.reading.tracking import Position
from smearbox.vision.normalise import View
from smearbox.vision.texture import Grey, Texture

# New film waits until it is worth a run of the network, and a field in the store.
_WORTH_A_STRIP = 0.33
_MOST_UNREAD = 0.03
# Along a row that overlaps the last one widely, the new film would leave the frame before it grew that large.
_LONGEST_WAIT = 0.36
# So it would when the stage turns by more than this, in radians.
_TURN = 0.7
_STILL_PX = 0.5
# In grey levels of the coarse texture, whose noise is about one.
_VISIBLE_CHANGE = 12
# Of the frame, from one frame to the next. The track breaks at about 0.8.
_HURRIED, _TOO_FAST = 0.2, 0.5


@dataclass(frozen=True)
class Plan:
    strips: list[Strip] = field(default_factory=list)
    hint: Hint | None = None


class Sweep:
    def __init__(self) -> None:
        # From one frame to the next, in frames across and down.
        self._step = 0j
        self._waited = 0.0
        self._track_frames = 1.0
        self._searched_in_vain: Grey | None = None
        self._adrift = False

    @property
    def hurried(self) -> bool:
        """Whether the stage was last seen moving fast enough to blur a frame."""
        return abs(self._step) > _HURRIED

    def plan(self, view: View, texture: Texture, position: Position, new: Grey, *, begun: bool) -> Plan:
        """`begun` says that some film has been counted, so that there is a track to lose."""
        rows, columns = new.shape
        last_step = self._step
        self._step = complex(position.step[0] / columns, position.step[1] / rows) if position.step else 0j
        self._waited += abs(self._step)
        self._track_frames = self._track_frames if position.step else 1.0
        whole = [whole_frame(view, new.shape)]
        was_adrift, self._adrift = self._adrift, not position.links and not position.step
        if not position.links:
            # Film that cannot be told from one frame to the next would count as new in every frame.
            trusted = not was_adrift or position.step or position.relief.distinct
            return Plan(whole if trusted else [], Hint.LOST if begun else None)
        if position.step_px < _STILL_PX:
            # At rest the microscopist refocuses, and suspects may appear anywhere.
            return Plan(whole if self._has_changed(texture) else [])
        hint = Hint.SLOWER if abs(self._step) > _TOO_FAST else None
        # Film that is waiting when the track breaks goes unread, so a short track lets little wait.
        enough = min(_MOST_UNREAD * self._track_frames, _WORTH_A_STRIP)
        new_share = cv2.countNonZero(new) / cv2.countNonZero(texture.film)
        leaving = self._waited > _LONGEST_WAIT or abs(cmath.phase(self._step * last_step.conjugate())) > _TURN
        if new_share < (_MOST_UNREAD if leaving else enough):
            return Plan([], hint)
        self._waited = 0.0
        self._track_frames += new_share
        return Plan(strips_over(new, view), hint)

    def found_nothing(self, texture: Texture) -> None:
        """Spare the network this frame, for as long as it stays the same."""
        self._searched_in_vain = texture.coarse

    def _has_changed(self, texture: Texture) -> bool:
        before = self._searched_in_vain
        if before is None or before.shape != texture.coarse.shape:
            return True
        return bool(cv2.norm(before, texture.coarse, cv2.NORM_INF) > _VISIBLE_CHANGE)
