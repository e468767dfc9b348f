import os
import struct

import cv2
import numpy as np
import pytest

from media import write_video
from smearbox.exam.terms import Film
from smearbox.reading.files.finding import UnreadableError
from smearbox.reading.files.videos import inspect_video, read_frames
from smearbox.simulation.slide import SimulatedSlide

CODECS = {"mp4": "mp4v", "MOV": "mp4v", "avi": "MJPG", "mkv": "FFV1"}


@pytest.fixture(scope="module")
def frames():
    slide = SimulatedSlide(Film.THIN)
    return [slide.render(step, 0, 160, 96, 0.16) for step in range(30)]


@pytest.mark.parametrize("suffix", CODECS)
def test_every_frame_is_read_whatever_the_name(tmp_path, frames, suffix):
    path = write_video(tmp_path / f"sweep.{suffix}", frames, CODECS[suffix]).rename(tmp_path / f"lame é %d.{suffix}")
    read = list(read_frames(path))
    assert len(read) == inspect_video(path).frames == len(frames)
    assert cv2.absdiff(read[-1], frames[-1]).mean() < 4


def test_a_phone_held_upright_gives_upright_frames(tmp_path, frames):
    path = write_video(tmp_path / "portrait.mov", frames)
    content = bytearray(path.read_bytes())
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)
    path.write_bytes(content)
    assert cv2.absdiff(next(read_frames(path)), np.rot90(frames[0], -1).copy()).mean() < 4


@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
@pytest.mark.parametrize("suffix", CODECS)
def test_a_cut_video_gives_no_frame_at_all(tmp_path, frames, suffix, kept):
    path = write_video(tmp_path / f"sweep.{suffix}", frames, CODECS[suffix])
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(UnreadableError, match=r"empty|cut short"):
        next(read_frames(path))


def claim_more_frames(path):
    content = bytearray(path.read_bytes())
    if path.suffix == ".avi":
        struct.pack_into("<3I", content, content.index(b"strh") + 32, 600, 0, 720)
    else:
        struct.pack_into(">d", content, content.index(b"\x44\x89\x88") + 3, 60_000)
    path.write_bytes(content)


@pytest.mark.parametrize("suffix", ["avi", "mkv"])
def test_a_whole_video_is_read_whatever_its_header_claims_and_a_cut_one_is_not(tmp_path, frames, suffix):
    path = write_video(tmp_path / f"sweep.{suffix}", frames, CODECS[suffix])
    claim_more_frames(path)
    assert len(list(read_frames(path))) == len(frames)
    length = path.stat().st_size
    for filled_up_to in (length // 2, length):
        os.truncate(path, filled_up_to)
        with pytest.raises(UnreadableError, match="cut short"):
            inspect_video(path)


@pytest.mark.parametrize("upright", [False, True])
def test_oblong_pixels_are_made_square(tmp_path, frames, upright):
    path = write_video(tmp_path / "narrow.mov", [cv2.resize(frames[0], (120, 96))] * 3)
    content = bytearray(path.read_bytes())
    matrix = content.index(b"tkhd") + 44
    struct.pack_into(">i", content, matrix + 36, 160 << 16)
    if upright:
        struct.pack_into(">5i", content, matrix, 0, 1 << 16, 0, -1 << 16, 0)
    path.write_bytes(content)
    assert cv2.absdiff(next(read_frames(path)), np.rot90(frames[0], -upright).copy()).mean() < 4
