"""The film that has been counted, and where a new frame lies on it."""

import math
from collections.abc import Sequence

import numpy as np

from smearbox.reading.field_state import OBJECT, FieldState, FieldStateError, Link, Objects
from smearbox.reading.layout import Layout
from smearbox.vision.landmarks import LandmarkIndex, Landmarks, landmarks_of
from smearbox.vision.motion import Match, Relief, Shift, find_motion, match_near
from smearbox.vision.texture import Grey

# Errors add up along a track. Fields further apart in the reading than this are matched afresh where they meet.
_SAME_PASS_FIELDS = 24
_MOST_PASSES = 3
_SAME_PLACE_PX = 4.0
_RELIEFS_AT_HAND = 8
# A small frame holds too few landmarks, but is quick to compare whole: with as many recent fields as fill this.
_COMPARED_PX = 30_000


class Coverage:
    def __init__(self) -> None:
        self.layout = Layout()
        self.area_mm2 = 0.0
        self.next_key = 0
        self._index = LandmarkIndex()
        self._at_hand: dict[int, Relief] = {}

    def __len__(self) -> int:
        return len(self.layout.fields)

    def add(self, state: FieldState, relief: Relief | None = None, landmarks: Landmarks | None = None) -> None:
        """A caller that still has the field's `relief` and `landmarks` saves decoding the state."""
        if state.number != len(self) or any(number >= len(self) for number, _ in state.links):
            raise FieldStateError(f"Field {state.number + 1} does not follow the {len(self)} counted before it.")
        if state.relief:
            relief = relief or _relief_of(state)
            self._index.add(state.number, landmarks or landmarks_of(relief))
            self._keep_at_hand(state.number, relief)
        self._lay(state)

    def remove_last(self) -> None:
        *kept, last = (field.state for field in self.layout.fields)
        self._index.remove_last(last.number)
        self._at_hand.pop(last.number, None)
        # The last field may have joined patches, so all are laid out again.
        self.layout, self.area_mm2, self.next_key = Layout(), 0.0, 0
        for state in kept:
            self._lay(state)

    def follow(self, relief: Relief, last_seen: Link, step: Shift | None) -> tuple[Link, Match] | None:
        """Match a frame with the field nearest to where the stage last was. It probably took the same `step` again."""
        for number, (x, y) in self._recognisable(self.layout.around(last_seen, relief.detail.shape))[:1]:
            earlier = self._relief(number)
            match = match_near(earlier, relief, (x + step[0], y + step[1])) if step else None
            if match is None or match.at_rest:
                match = find_motion(earlier, relief)
            if match:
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

    def recall(self, relief: Relief) -> list[Link]:
        """Links to the fields before the last that a small frame shows."""
        recent = self.layout.fields[-max(_COMPARED_PX // relief.detail.size, 1) : -1]
        numbers = [field.state.number for field in reversed(recent) if field.state.relief]
        return [(number, match.shift) for number in numbers if (match := find_motion(self._relief(number), relief))]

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

    def beneath(self, links: Sequence[Link], shape: tuple[int, ...]) -> list[Link]:
        """The fields under a frame, each placed by the link nearest to it in the reading, which has drifted least."""
        placed: dict[int, tuple[int, Shift]] = {}
        for link in links:
            for number, shift in self.layout.around(link, shape):
                candidate = abs(number - link[0]), shift
                placed[number] = min(placed.get(number, candidate), candidate)
        return [(number, shift) for number, (_, shift) in placed.items()]

    def uncovered(self, film: Grey, beneath: Sequence[Link]) -> Grey:
        """The part of a frame's film that none of the fields beneath it has read."""
        new = film.copy()
        for number, (x, y) in beneath:
            field = self.layout.fields[number]
            # On the patch's own grid, so that many steps of less than a pixel still add up.
            field.paint(new, round(field.x) - round(field.x + x), round(field.y) - round(field.y + y), value=0)
        return new

    def objects(self, beneath: Sequence[Link]) -> Objects:
        """What the fields beneath a frame saw, in the frame's own coarse pixels."""
        if not beneath:
            return np.zeros(0, OBJECT)
        packed = [self.layout.fields[number].state.packed_objects for number, _ in beneath]
        objects = np.frombuffer(bytearray().join(packed), OBJECT)
        shifts = np.reshape([shift for _, shift in beneath], (-1, 2))
        objects["place"] -= np.repeat(shifts, [len(part) // OBJECT.itemsize for part in packed], axis=0)
        return objects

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

    def _relief(self, number: int) -> Relief:
        relief = self._at_hand.pop(number, None) or _relief_of(self.layout.fields[number].state)
        self._keep_at_hand(number, relief)
        return relief

    def _keep_at_hand(self, number: int, relief: Relief) -> None:
        self._at_hand[number] = relief
        if len(self._at_hand) > _RELIEFS_AT_HAND:
            del self._at_hand[next(iter(self._at_hand))]


def _relief_of(state: FieldState) -> Relief:
    try:
        return Relief.from_jpeg(state.relief, state.outline)
    except ValueError as error:
        raise FieldStateError(f"The stored picture of field {state.number + 1} is damaged.") from error
