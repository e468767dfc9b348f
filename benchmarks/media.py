"""Picture and video files to read back."""

import struct
import zlib
from collections.abc import Iterable
from pathlib import Path

import cv2

from smearbox.vision.detection import Picture


def write_video(path: Path, frames: Iterable[Picture], codec: str = "mp4v") -> Path:
    frames = list(frames)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 30, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def png_header(width: int, height: int) -> bytes:
    """A PNG that claims a size, and holds no pixels."""

    def chunk(content: bytes) -> bytes:
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(b"")) + chunk(b"IEND")
