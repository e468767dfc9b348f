"""The frames in picture and video files, one at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from hashlib import blake2b
from itertools import count, groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from smearbox.reading.files.finding import (
    MAX_PIXELS,
    UnreadableError,
    check_memory,
    check_pixels,
    is_video,
    list_sources,
    unread_folders,
)
from smearbox.reading.files.pictures import open_pages, read_header
from smearbox.reading.files.videos import inspect_video
from smearbox.vision.detection import Picture

# A live photo's clip lasts three seconds, and more only where shots follow each other closely.
_LONGEST_LIVE_CLIP_S = 6.0
# The memory that normalising and the networks take, and how much film they have room for in any case.
_READING_BYTES_PER_MM2, _USUAL_FIELD_MM2 = 10**9, 0.14


class Framing(NamedTuple):
    """What the pictures of one scale share: their sides, whichever way up, and a digest of their optics."""

    long_px: int
    short_px: int
    optics: str = ""

    @classmethod
    def of(cls, size: Sequence[int], optics: str = "") -> "Framing":
        return cls(max(size), min(size), optics and blake2b(optics.encode(errors="replace"), digest_size=8).hexdigest())

    def __str__(self) -> str:
        return f"{self.long_px}x{self.short_px}"


@dataclass(frozen=True)
class Frame:
    """A picture file, or frame or page `index` of a file that has several. It has a `picture` or an `error`.

    `number` is its place in all the input, `progress` the share of the input that it completes, and `last` says that
    its file has no more.
    """

    source: Path
    index: int | None = None
    picture: Picture | None = None
    framing: Framing | None = None
    stated_um_per_px: float | None = None
    error: UnreadableError | None = None
    last: bool = True
    number: int = 0
    progress: float = 1.0

    @property
    def filmed(self) -> bool:
        return self.index is not None and is_video(self.source)

    @property
    def moving(self) -> bool:
        """A video's last frame is read whole, since no new film may wait any longer."""
        return self.filmed and not self.last

    @property
    def name(self) -> str:
        return self.source.name + self.part

    @property
    def part(self) -> str:
        return "" if self.index is None else f", {'frame' if self.filmed else 'page'} {self.index}"


class Footage:
    """The files of one slide, which can be gone through more than once.

    `live_clips` and `unread_folders` are passed over. A file that takes over `most_bytes` to decode is too large.
    """

    def __init__(self, paths: Iterable[Path], most_pixels: int = MAX_PIXELS, most_bytes: float = math.inf) -> None:
        self._most_pixels, self.most_bytes = most_pixels, most_bytes
        paths, folders = list(paths), []
        listed: list[tuple[Path, UnreadableError | None]] = []
        for path in paths:
            try:
                listed += [(source, None) for source in list_sources(path)]
                folders += unread_folders(path)
            except UnreadableError as error:
                listed.append((path, error))
        given = {path.absolute() for path in paths} if folders else set()
        self.unread_folders = [folder for folder in folders if folder.absolute() not in given]
        self.live_clips = _live_clips([source for source, error in listed if not error])
        self._sources = [(source, error) for source, error in listed if source not in self.live_clips]

    def has_room_to_read(self, picture: Picture, um_per_px: float) -> bool:
        area_mm2: float = picture.shape[0] * picture.shape[1] * um_per_px**2 / 1e6
        return picture.nbytes + _READING_BYTES_PER_MM2 * (area_mm2 - _USUAL_FIELD_MM2) <= self.most_bytes

    def states_a_scale(self) -> bool:
        for source, _ in self._sources:
            with suppress(UnreadableError):
                if not is_video(source) and read_header(source).um_per_px:
                    return True
        return False

    def frames(self) -> Iterator[Frame]:
        """Every frame in order. A file that cannot be read gives one frame with its error, and the others go on."""
        numbers = count()

        def placed(done: int, frame: Frame) -> Frame:
            return replace(frame, number=next(numbers), progress=(done + frame.progress) / len(self._sources))

        for done, (source, unlisted) in enumerate(self._sources):
            frames = [Frame(source, error=unlisted)] if unlisted else self._frames_in(source)
            # A loop's variable would keep a phone's photo in memory after the caller has let go of it.
            yield from map(partial(placed, done), frames)

    def again(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Still frames that have given up their pictures, with them."""
        for source, of_source in groupby(frames, attrgetter("source")):
            left = list(of_source)
            try:
                with open_pages(source) as pages:
                    while left:
                        yield replace(left[0], picture=pages[left[0].index or 0].read())
                        del left[0]
            except UnreadableError as error:
                yield from (replace(frame, error=error) for frame in left)

    def _frames_in(self, source: Path) -> Iterator[Frame]:
        try:
            yield from self._filmed(source) if is_video(source) else self._stills(source)
        except UnreadableError as error:
            yield Frame(source, error=error)

    def _filmed(self, source: Path) -> Iterator[Frame]:
        video = inspect_video(source)
        check_pixels(source, *video.size, self._most_pixels)
        check_memory(source, video.decoding_bytes, self.most_bytes)
        for index, picture in enumerate(video.read()):
            share = min((index + 1) / video.frames, 1)
            # A phone films with another part of its sensor than it photographs with.
            yield Frame(source, index, picture, Framing.of(video.size, "video"), last=share == 1, progress=share)

    def _stills(self, source: Path) -> Iterator[Frame]:
        with open_pages(source) as pages:
            for index, page in enumerate(pages):
                check_pixels(source, *page.size, self._most_pixels)
                check_memory(source, page.decoding_bytes, self.most_bytes)
                part, framing = index if len(pages) > 1 else None, Framing.of(page.size, page.optics)
                share = (index + 1) / len(pages)
                yield Frame(source, part, page.read(), framing, page.um_per_px, last=share == 1, progress=share)


def _live_clips(sources: Sequence[Path]) -> set[Path]:
    """The short, smaller clips that a phone saves under a photo's name. They show that photo's film, and worse."""
    photos = {(source.parent, source.stem.casefold()): source for source in sources if not is_video(source)}
    clips = set()
    for source in filter(is_video, sources):
        if photo := photos.get((source.parent, source.stem.casefold())):
            with suppress(UnreadableError):
                clip = inspect_video(source)
                if clip.duration_s <= _LONGEST_LIVE_CLIP_S and max(clip.size) < max(read_header(photo).size):
                    clips.add(source)
    return clips
