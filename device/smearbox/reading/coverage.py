"""The film that has been counted, and where a new frame lies on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from smearbox.reading.field_state import OBJECT, FieldState, FieldStateError, Link, Objects
from smearbox.reading.layout import Layout
from smearbox.vision.landmarks import LandmarkIndex, Landmarks, landmarks_of
from smearbox.vision.motion import Match, Relief, find_motion, match_near
from smearbox.vision.texture import Grey, fill

# Errors add up along a track. Fields further apart in the reading than this are matched afresh where they meet.
_SAME_PASS_FIELDS = 24
_MOST_PASSES = 3
_SAME_PLACE_PX = 4.0


@dataclass(frozen=True)
class Beneath:
    """What was counted under a frame, in the frame's own coarse pixels."""

    covered: Grey
    objects: Objects


class Coverage:
    def __init__(self) -> None:
        self.layout = Layout()
        self.area_mm2 = 0.0
        self.next_key = 0
        self._index = LandmarkIndex()
        self._relief = lru_cache(maxsize=8)(self._decode_relief)

    def __len__(self) -> int:
        return len(self.layout.fields)

    def add(self, state: FieldState, landmarks: Landmarks | None = None) -> None:
        """`landmarks` save decoding the state's relief, if the caller has them."""
        if state.number != len(self) or any(number >= len(self) for number, _ in state.links):
            raise FieldStateError(f"Field {state.number + 1} does not follow the {len(self)} counted before it.")
        if state.relief:
            self._index.add(state.number, landmarks or landmarks_of(_relief_of(state)))
        self._lay(state)

    def remove_last(self) -> None:
        *kept, last = (field.state for field in self.layout.fields)
        self._index.remove_last(last.number)
        self._relief.cache_clear()
        # The last field may have joined patches, so all are laid out again.
        self.layout, self.area_mm2, self.next_key = Layout(), 0.0, 0
        for state in kept:
            self._lay(state)

    def follow(self, relief: Relief, last_seen: Link) -> tuple[Link, Match] | None:
        """Match a frame with the field nearest to where the stage last was."""
        for number, _ in self._recognisable(self.layout.around(last_seen, relief.detail.shape))[:1]:
            if match := find_motion(self._relief(number), relief):
                return (number, match.shift), match
        return None

    def recognise(self, relief: Relief, landmarks: Landmarks, known: Sequence[Link]) -> list[Link]:
        """The `known` links, and links to any other field that the frame shows."""
        links = list(known)
        for guess in self._index.guesses(landmarks):
            number, shift = guess
            if not self._implied(guess, links) and (match := match_near(self._relief(number), relief, shift)):
                links.append((number, match.shift))
        return links

    def tighten(self, relief: Relief, known: Sequence[Link]) -> list[Link]:
        """The `known` links, and a direct one to each earlier pass over the same film."""
        links = list(known)
        tried = [number for number, _ in links]
        for link in known:
            for number, shift in self._recognisable(self.layout.around(link, relief.detail.shape)):
                if len(tried) < len(known) + _MOST_PASSES and all(abs(number - n) > _SAME_PASS_FIELDS for n in tried):
                    tried.append(number)
                    if match := match_near(self._relief(number), relief, shift):
                        links.append((number, match.shift))
        return links

    def beneath(self, links: Sequence[Link], shape: tuple[int, ...]) -> Beneath:
        """Each field is placed by the link that is nearest to it in the reading, which has drifted least from it."""
        placed: dict[int, tuple[int, tuple[float, float]]] = {}
        for link in links:
            for number, shift in self.layout.around(link, shape):
                candidate = abs(number - link[0]), shift
                placed[number] = min(placed.get(number, candidate), candidate)
        covered = np.zeros(shape, np.uint8)
        states = [self.layout.fields[number].state for number in placed]
        shifts = [shift for _, shift in placed.values()]
        for state, (x, y) in zip(states, shifts, strict=True):
            paint(covered, state, -x, -y)
        objects = np.frombuffer(bytearray().join(state.packed_objects for state in states), OBJECT)
        counts = [len(state.packed_objects) // OBJECT.itemsize for state in states]
        objects["place"] -= np.repeat(np.reshape(shifts, (-1, 2)), counts, axis=0)
        return Beneath(covered, objects)

    def _lay(self, state: FieldState) -> None:
        self.layout.add(state)
        self.area_mm2 += state.area_mm2
        self.next_key = int(np.frombuffer(state.packed_objects, OBJECT)["key"].max(initial=self.next_key - 1)) + 1

    def _recognisable(self, links: Sequence[Link]) -> list[Link]:
        """The links to fields that kept their relief, nearest first."""
        kept = [link for link in reversed(links) if self.layout.fields[link[0]].state.relief]
        return sorted(kept, key=lambda link: math.hypot(*link[1]))

    def _implied(self, guess: Link, links: Sequence[Link]) -> bool:
        patch, place = self.layout.place_of(guess)
        places = map(self.layout.place_of, links)
        return any(patch == other and math.dist(place, there) < _SAME_PLACE_PX for other, there in places)

    def _decode_relief(self, number: int) -> Relief:
        return _relief_of(self.layout.fields[number].state)


def paint(mask: Grey, state: FieldState, x: float, y: float, zoom: float = 1.0) -> None:
    """Mark the film that a field read, with the corner of its frame at (x, y) before zooming."""
    outline = state.outline
    for left, top, width, height in state.windows:
        left_px, top_px = max(round((x + left) * zoom), 0), max(round((y + top) * zoom), 0)
        right_px, bottom_px = max(round((x + left + width) * zoom), 0), max(round((y + top + height) * zoom), 0)
        if (part := mask[top_px:bottom_px, left_px:right_px]).size:
            fill(
                part,
                (outline + np.array([x, y], np.float32)) * np.float32(zoom) - np.array([left_px, top_px], np.float32),
            )


def _relief_of(state: FieldState) -> Relief:
    try:
        return Relief.from_jpeg(state.relief, state.outline)
    except ValueError as error:
        raise FieldStateError(f"The stored picture of field {state.number + 1} is damaged.") from error
