"""The film that has been counted, and where a new frame lies on it."""

from collections.abc import Iterable, Sequence

import numpy as np

from smearbox.reading.registration.field_state import OBJECT, FieldState, FieldStateError, Link, Objects
from smearbox.reading.registration.landmarks import LandmarkIndex, Landmarks, landmarks_of
from smearbox.reading.registration.motion import Match, Pose, Shift, find_motion, match_near
from smearbox.reading.registration.patches import Patches
from smearbox.reading.registration.turned import SpotIndex, Spots, match_turned, spots_of
from smearbox.vision.texture import FineDetail, Grey

# Errors add up along a track. Fields further apart in the reading than this are matched afresh where they meet.
_SAME_PASS_FIELDS = 24
_MOST_PASSES = 3
_SAME_PLACE_PX = 4.0
_RELIEFS_AT_HAND = 8
# A small frame holds too few landmarks, but is quick to compare whole: with as many recent fields as fill this.
_COMPARED_PX = 30_000


class Coverage:
    """The counted fields, with the indexes that find a frame among them."""

    def __init__(self) -> None:
        self.patches = Patches()
        self.area_mm2 = 0.0
        self.next_key = 0
        self._index = LandmarkIndex()
        # Filled only once a hand-held picture asks, so that a fixed camera never pays for it.
        self._spots, self._fields_with_spots = SpotIndex(), 0
        self._at_hand: dict[int, FineDetail] = {}

    def __len__(self) -> int:
        return len(self.patches.fields)

    def add(
        self,
        state: FieldState,
        relief: FineDetail | None = None,
        landmarks: Landmarks | None = None,
        spots: Spots | None = None,
    ) -> None:
        """Cover the next field. A caller that still has its `relief`, `landmarks` and `spots` saves making them."""
        if state.number != len(self) or any(number >= len(self) for number, _ in state.links):
            raise FieldStateError(f"Field {state.number + 1} does not follow the {len(self)} counted before it.")
        if state.relief:
            relief = relief or _relief_of(state)
            self._index.add(state.number, landmarks or landmarks_of(relief))
            self._keep_at_hand(state.number, relief)
        if spots and self._fields_with_spots == state.number:
            self._spots.add(state.number, spots)
            self._fields_with_spots += 1
        self._lay(state)

    def remove_last(self) -> None:
        *kept, last = (field.state for field in self.patches.fields)
        self._index.remove_last(last.number)
        self._spots.remove_last(last.number)
        self._fields_with_spots = min(self._fields_with_spots, last.number)
        self._at_hand.pop(last.number, None)
        # The last field may have joined patches, so all are laid out again.
        self.patches, self.area_mm2, self.next_key = Patches(), 0.0, 0
        for state in kept:
            self._lay(state)

    def follow(self, relief: FineDetail, last_seen: Link, step: Shift | None) -> tuple[Link, Match] | None:
        """Match a frame with the field nearest to where the stage last was. It probably took the same `step` again."""
        nearest = self._recognisable(self.patches.around(last_seen, relief.detail.shape))
        for number, (shift, _) in [link for link in nearest if not link[1].turned][:1]:
            earlier = self._relief(number)
            match = match_near(earlier, relief, (shift.real + step[0], shift.imag + step[1])) if step else None
            if match is None or match.at_rest:
                match = find_motion(earlier, relief)
            if match:
                return (number, match.pose), match
        return None

    def recognise(self, relief: FineDetail, landmarks: Landmarks, known: Sequence[Link]) -> list[Link]:
        """The `known` links, and links to any other field that the frame shows unturned."""
        guesses = [(number, Pose(complex(*shift))) for number, shift in self._index.guesses(landmarks)]
        return self._confirmed(relief, guesses, known)

    def recognise_turned(self, relief: FineDetail, spots: Spots) -> list[Link]:
        """Links to the fields that a frame shows, however it is turned."""
        for laid in self.patches.fields[self._fields_with_spots :]:
            if laid.state.relief:
                self._spots.add(laid.state.number, spots_of(self._relief(laid.state.number)))
        self._fields_with_spots = len(self)
        return self._confirmed(relief, self._spots.guesses(spots), [])

    def recall(self, relief: FineDetail) -> list[Link]:
        """Links to the fields before the last that a small frame shows."""
        recent = self.patches.fields[-max(_COMPARED_PX // relief.detail.size, 1) : -1]
        numbers = [field.state.number for field in reversed(recent) if field.state.relief]
        return [(number, match.pose) for number in numbers if (match := find_motion(self._relief(number), relief))]

    def tighten(self, relief: FineDetail, known: Sequence[Link]) -> list[Link]:
        """The `known` links, and a direct one to each earlier pass over the same film."""
        links = list(known)
        tried = [number for number, _ in links]
        for link in known:
            for number, pose in self._recognisable(self.patches.around(link, relief.detail.shape)):
                if len(tried) < len(known) + _MOST_PASSES and all(abs(number - n) > _SAME_PASS_FIELDS for n in tried):
                    tried.append(number)
                    if match := self._match(number, relief, pose):
                        links.append((number, match.pose))
        return links

    def beneath(self, links: Sequence[Link], shape: tuple[int, ...]) -> list[Link]:
        """The fields under a frame, each placed by the link nearest to it in the reading, which has drifted least."""
        placed: dict[int, tuple[int, Pose]] = {}
        for link in links:
            for number, pose in self.patches.around(link, shape):
                if number not in placed or abs(number - link[0]) < placed[number][0]:
                    placed[number] = abs(number - link[0]), pose
        return [(number, pose) for number, (_, pose) in placed.items()]

    def uncovered(self, film: Grey, beneath: Sequence[Link]) -> Grey:
        """The part of a frame's film that none of the fields beneath it has read."""
        new = film.copy()
        for number, pose in beneath:
            field = self.patches.fields[number]
            if pose.turned:
                field.paint(new, pose.inverse, value=0)
            else:
                # On the patch's own grid, so that many steps of less than a pixel still add up.
                corner = field.pose.shift / field.pose.turn
                field.paint(new, Pose(_rounded(corner) - _rounded(corner + pose.shift)), value=0)
        return new

    def objects(self, beneath: Sequence[Link]) -> Objects:
        """What the fields beneath a frame saw, in the frame's own coarse pixels."""
        if not beneath:
            return np.zeros(0, OBJECT)
        packed = [self.patches.fields[number].state.packed_objects for number, _ in beneath]
        objects = np.frombuffer(bytearray().join(packed), OBJECT)
        poses = np.array([part for _, pose in beneath for part in pose], np.complex64).reshape(-1, 2)
        shifts, turns = np.repeat(poses, [len(part) // OBJECT.itemsize for part in packed], axis=0).T
        places = (objects["place"].copy().view(np.complex64).ravel() - shifts) / turns
        objects["place"] = places.view(np.float32).reshape(-1, 2)
        objects["size"] /= np.abs(turns)
        return objects

    def _lay(self, state: FieldState) -> None:
        self.patches.add(state)
        self.area_mm2 += state.area_mm2
        self.next_key = int(state.objects["key"].max(initial=self.next_key - 1)) + 1

    def _recognisable(self, links: Sequence[Link]) -> list[Link]:
        """The links to fields that kept their relief, nearest first."""
        kept = [link for link in reversed(links) if self.patches.fields[link[0]].state.relief]
        return sorted(kept, key=lambda link: abs(link[1].shift))

    def _confirmed(self, relief: FineDetail, guesses: Iterable[Link], known: Sequence[Link]) -> list[Link]:
        links = list(known)
        for number, pose in guesses:
            if number in dict(links) or self._implied((number, pose), links, relief):
                continue
            if match := self._match(number, relief, pose):
                links.append((number, match.pose))
        return links

    def _implied(self, guess: Link, links: Sequence[Link], relief: FineDetail) -> bool:
        """Whether one of the links already lays the frame where the guess would."""
        patch, pose = self.patches.place_of(guess)
        corners = 0j, complex(*relief.detail.shape[::-1])
        return any(
            patch == other and all(abs(pose.at(corner) - there.at(corner)) < _SAME_PLACE_PX for corner in corners)
            for other, there in map(self.patches.place_of, links)
        )

    def _match(self, number: int, relief: FineDetail, guess: Pose) -> Match | None:
        if guess.turned:
            return match_turned(self._relief(number), relief, guess)
        return match_near(self._relief(number), relief, (guess.shift.real, guess.shift.imag))

    def _relief(self, number: int) -> FineDetail:
        relief = self._at_hand.pop(number, None) or _relief_of(self.patches.fields[number].state)
        self._keep_at_hand(number, relief)
        return relief

    def _keep_at_hand(self, number: int, relief: FineDetail) -> None:
        self._at_hand[number] = relief
        if len(self._at_hand) > _RELIEFS_AT_HAND:
            del self._at_hand[next(iter(self._at_hand))]


def _rounded(point: complex) -> complex:
    return complex(round(point.real), round(point.imag))


def _relief_of(state: FieldState) -> FineDetail:
    try:
        return FineDetail.from_jpeg(state.relief, state.outline)
    except ValueError as error:
        raise FieldStateError(f"The stored picture of field {state.number + 1} is damaged.") from error
