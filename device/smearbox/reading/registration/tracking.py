"""Follow the stage from frame to frame, over the film that has been counted."""

import math
from dataclasses import dataclass, replace
from typing import Self

import cv2

from smearbox.reading.registration.coverage import Coverage
from smearbox.reading.registration.field_state import Link
from smearbox.reading.registration.landmarks import Landmarks, landmarks_of
from smearbox.reading.registration.motion import Pose, Shift, find_motion
from smearbox.reading.registration.turned import Spots, spots_of
from smearbox.vision.texture import FineDetail, Outline

# A frame that shares this much with a recognisable field need not be recognisable itself.
_WELL_KNOWN_SHARE = 0.65


@dataclass(frozen=True)
class Position:
    """Where a frame lies.

    The frame has no `links` if it shows no counted film. `step` is its shift from the frame before, if
    known. It has `landmarks` unless a recognisable field shows nearly the same film, and
    with them it becomes a `recognisable` field itself when it is counted. Only a hand-held frame has `spots`.
    """

    relief: FineDetail
    outline: Outline
    links: tuple[Link, ...]
    step: Shift | None
    landmarks: Landmarks | None
    spots: Spots | None = None
    recognisable: bool = False

    @property
    def step_px(self) -> float:
        return math.inf if self.step is None else math.hypot(*self.step)

    def as_field(self, number: int) -> Self:
        return replace(self, links=((number, Pose()),), recognisable=self.landmarks is not None)


class Tracker:
    """Lays each frame on the coverage, and remembers where the `last` one lay."""

    def __init__(self, coverage: Coverage) -> None:
        self._coverage = coverage
        self.last: Position | None = None

    def locate(self, relief: FineDetail, outline: Outline, *, thorough: bool, hand_held: bool) -> Position:
        """Lay a frame on the counted film.

        `thorough` searches the whole slide even when the frame is found where it was expected. A `hand_held`
        frame is then searched for at every angle too, as it is when a sweep has lost its place.
        """
        links: list[Link] = []
        step, well_known = None, False
        last_seen = self._last_seen()
        last_step = self.last.step if self.last and not thorough else None
        if last_seen and (followed := self._coverage.follow(relief, last_seen, last_step)):
            link, match = followed
            links, well_known = [link], match.pixels >= _WELL_KNOWN_SHARE * cv2.countNonZero(relief.valid)
            step = self._step_to(link)
        elif self.last and not self.last.recognisable and (motion := find_motion(self.last.relief, relief)):
            # The film looks different at this focus, but it did not a frame ago.
            step = motion.shift
            links = [(number, pose.of(motion.pose)) for number, pose in self.last.links[:1]]
        landmarks = None if well_known and not thorough else landmarks_of(relief)
        if landmarks:
            links = self._coverage.recognise(relief, landmarks, links)
        if thorough and not links:
            links = self._coverage.recall(relief)
        spots = spots_of(relief) if hand_held and (thorough or not links) else None
        if spots and (turned := self._coverage.recognise_turned(relief, spots)):
            # A shift alone also fits a picture that is turned a little, but only roughly.
            joined = {self._patch_of(link) for link in turned}
            links = turned + [link for link in links if self._patch_of(link) not in joined]
        self.last = Position(relief, outline, tuple(self._coverage.tighten(relief, links)), step, landmarks, spots)
        return self.last

    def _last_seen(self) -> Link | None:
        if self.last and self.last.links:
            return self.last.links[0]
        return (len(self._coverage) - 1, Pose()) if len(self._coverage) else None

    def _patch_of(self, link: Link) -> int:
        return self._coverage.patches.fields[link[0]].patch

    def _step_to(self, link: Link) -> Shift | None:
        if not self.last or not self.last.links:
            return None
        (_, pose), (_, last_pose) = map(self._coverage.patches.place_of, (link, self.last.links[0]))
        step = pose.seen_from(last_pose).shift
        return step.real, step.imag
