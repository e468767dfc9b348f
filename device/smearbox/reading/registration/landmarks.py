"""Recognise film that an earlier frame of a fixed camera showed, in a time that does not grow with the slide."""

from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.reading.registration.motion import Shift
from smearbox.vision.texture import FineDetail, Floats

_MARGIN_PX, _PAST_PX = 3, 3
_SPACING_PX = 7
_MOST_LANDMARKS = 560
_OFFSETS = np.array(
    [(x, y) for x in range(-6, 7, 3) for y in range(-6, 7, 3) if (x, y) != (0, 0) and abs(x) + abs(y) < 12]
)
# Floats hold these bits exactly, and NumPy multiplies tables of floats much faster than tables of integers.
_BITS = (1 << np.arange(len(_OFFSETS))).astype(np.float32)
# The bits nearest to zero are the ones that noise and refocusing flip, so a search tries them both ways.
_DOUBTFUL_BITS = 4
_FLIPS = ((np.arange(1 << _DOUBTFUL_BITS) >> np.arange(_DOUBTFUL_BITS)[:, None]) & 1).astype(np.float32)
_LONGEST_CHAIN = 6
_VOTE_BIN_PX = 4
_LEAST_VOTES = 3
_MOST_GUESSES = 6
_VOTER_BITS = ((_MOST_LANDMARKS << _DOUBTFUL_BITS) * _LONGEST_CHAIN).bit_length()

_ENTRY = np.dtype([("key", np.int32), ("older", np.int32), ("frame", np.int32), ("x", np.int16), ("y", np.int16)])


@dataclass(frozen=True)
class Landmarks:
    """A frame's darkest and lightest points. Each key says where the film around one is lighter than average."""

    x: NDArray[np.intp]
    y: NDArray[np.intp]
    samples: Floats
    keys: NDArray[np.intp]
    near_border: NDArray[np.intp]


def landmarks_of(relief: FineDetail) -> Landmarks:
    at = relief.peaks(_SPACING_PX, _MARGIN_PX, _MOST_LANDMARKS)
    y, x = np.divmod(at, relief.valid.shape[1])
    # The outermost samples of a landmark on the margin lie past the frame.
    framed = cv2.copyMakeBorder(relief.smooth, *(_PAST_PX,) * 4, cv2.BORDER_CONSTANT)
    width = framed.shape[1]
    samples = cast(Floats, framed.take((y * width + x)[:, None] + (_OFFSETS + _PAST_PX) @ (1, width)))
    keys = ((samples > 0).astype(np.float32) @ _BITS).astype(np.intp)
    return Landmarks(x, y, samples, keys, np.flatnonzero(relief.near_border(x, y)))


class LandmarkIndex:
    """A hash table of landmarks, chained from the newest to the oldest. Entry 0 ends every chain."""

    def __init__(self) -> None:
        self._newest = np.zeros(1 << len(_OFFSETS), np.int32)
        self._entries: NDArray[Any] = np.zeros(1024, _ENTRY)
        self._count = 1

    def add(self, frame: int, landmarks: Landmarks) -> None:
        """Frames are added in rising order. Of a frame's landmarks with one key, only one enters the chain."""
        keys = landmarks.keys
        end = self._count + len(keys)
        if end > len(self._entries):
            self._entries = np.resize(self._entries, 2 * end)
        added = self._entries[self._count : end]
        added["key"], added["older"], added["frame"] = keys, self._newest[keys], frame
        added["x"], added["y"] = landmarks.x, landmarks.y
        self._newest[keys] = np.arange(self._count, end)
        self._count = end

    def remove_last(self, frame: int) -> None:
        start = 1 + int(np.searchsorted(self._entries["frame"][1 : self._count], frame))
        removed = self._entries[start : self._count]
        self._newest[removed["key"]] = removed["older"]
        self._count = start

    def guesses(self, landmarks: Landmarks) -> list[tuple[int, Shift]]:
        """Earlier frames that may show the same film, each with this frame's shift from it, likeliest first."""
        asked, found = self._look_up(landmarks)
        frames = found["frame"].astype(np.int64)
        if np.bincount(frames, minlength=1).max() < _LEAST_VOTES:
            return []
        across, down = found["x"] - landmarks.x.take(asked), found["y"] - landmarks.y.take(asked)
        best: dict[int, Shift] = {}
        for voter in _elected(frames, across, down):
            best.setdefault(int(frames[voter]), (int(across[voter]), int(down[voter])))
            if len(best) == _MOST_GUESSES:
                break
        return list(best.items())

    def _look_up(self, landmarks: Landmarks) -> tuple[NDArray[np.intp], NDArray[Any]]:
        """Pairs of a landmark's number and an entry with nearly its key."""
        near = landmarks.near_border
        doubtful = _BITS[np.argsort(np.abs(landmarks.samples[near]), axis=1)[:, :_DOUBTFUL_BITS]]
        at = self._newest.take((landmarks.keys[near, None] ^ (doubtful @ _FLIPS).astype(np.intp)).ravel())
        asking = near.repeat(1 << _DOUBTFUL_BITS)
        asked, found = [], []
        for _ in range(_LONGEST_CHAIN):
            live = np.flatnonzero(at)
            asking, entries = asking[live], self._entries.take(at[live])
            asked.append(asking)
            found.append(entries.view(np.uint8))
            at = entries["older"]
            if not at.any():
                break
        return np.concatenate(asked), np.concatenate(found).view(_ENTRY)


def _elected(frames: NDArray[np.int64], across: NDArray[np.intp], down: NDArray[np.intp]) -> list[int]:
    """The first voter for each frame and shift that has enough votes, most votes first."""
    # Two staggered grids, so that the votes for one shift are not split by the edge of a bin.
    grid = np.arange(2)[:, None]
    column, row = ((shift + grid * (_VOTE_BIN_PX // 2)) // _VOTE_BIN_PX & 0xFFF for shift in (across, down))
    # Each ballot is signed in its lowest bits, because sorting numbers is much quicker than sorting their indices.
    signed = np.sort(
        (frames << 25 | grid << 24 | column << 12 | row) << _VOTER_BITS | np.arange(len(frames)), axis=None
    )
    ballots = signed >> _VOTER_BITS
    backed = np.flatnonzero(ballots[_LEAST_VOTES - 1 :] == ballots[: 1 - _LEAST_VOTES])
    _, first, votes = np.unique(ballots[backed], return_index=True, return_counts=True)
    return cast(list[int], (signed[backed[first[np.argsort(-votes, kind="stable")]]] % (1 << _VOTER_BITS)).tolist())
