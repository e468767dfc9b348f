"""The daemon's peak memory while it reads the largest files that a phone may send, in each format.

The box has the largest camera, and is sent each file twice.

python benchmarks/large_files.py [FILE ...]
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import ExifTags, Image

from media import write_video
from promises import Promise, report
from smearbox.exam.terms import Film
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.detection import Picture
from speed_daemon import TWELVE_MEGAPIXELS
from stress_daemon import Rig, running
from stress_phone import appoint_reader, phone_of, soon

MOST_MB = 450

_PIECE_BYTES = 4 * 2**20
_Saver = Callable[[Path, Picture], object]


def _pillow(mode: str = "RGB", **options: object) -> _Saver:
    return lambda path, picture: Image.fromarray(picture[..., ::-1]).convert(mode).save(path, None, **options)


def _upright_jpeg(path: Path, picture: Picture) -> None:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    _pillow(quality=95, exif=exif)(path, picture)


def _heic(path: Path, picture: Picture) -> None:
    cv2.imwrite(str(jpeg := path.with_suffix(".jpg")), picture)
    subprocess.run(["heif-enc", "-p", "preset=ultrafast", "-o", path, jpeg], check=True, capture_output=True)


def _opencv(path: Path, picture: Picture) -> None:
    cv2.imwrite(str(path), picture.astype(np.uint16) * 257 if "16-bit" in path.name else picture)


def _video(path: Path, picture: Picture) -> None:
    write_video(path, (np.roll(picture, 40 * step, axis=1) for step in range(6)))


_50, _24 = (8256, 6192), (5712, 4284)
_FILES: dict[str, tuple[tuple[int, int], _Saver]] = {
    "upright.jpg": (_50, _upright_jpeg),
    "finest.jpg": (_50, _pillow(quality=100, subsampling=0)),
    "plain.png": (_50, _opencv),
    "plain.bmp": (_50, _opencv),
    "tiles.tif": (
        _50,
        lambda path, picture: tifffile.imwrite(path, picture[..., ::-1], compression="jpeg", tile=(256, 256)),
    ),
    "progressive.jpg": ((6400, 4800), _pillow(quality=95, progressive=True)),
    "cmyk.jpg": (_24, _pillow("CMYK")),
    "16-bit.png": ((5472, 3648), _opencv),
    "16-bit.tif": ((4608, 3456), _opencv),
    "lossy.webp": (_24, _pillow(method=0)),
    "phone.heic": (_24, _heic),
    "4k.mp4": ((4096, 2160), _video),
    "8k.mp4": ((7680, 4320), _video),
}


def _made(folder: Path) -> Iterator[Path]:
    film = SimulatedSlide(Film.THIN).render(0, 0, 1200, 900, 0.16)
    for name, (size, save) in _FILES.items():
        picture = cv2.resize(film, (size[0], size[0] * 3 // 4))[: size[1]]
        save(folder / name, picture - np.random.default_rng(0).integers(0, 6, picture.shape, np.uint8))
        yield folder / name


def peak_mb(rig: Rig, file: Path) -> tuple[int, str]:
    """The peak of a new daemon that has used both films' models and is sent the file twice, and what came of it."""
    rig = replace(rig, folder=rig.folder / f"for {file.name}")
    rig.draw_film(2)
    appoint_reader(rig)
    with running(rig) as daemon, phone_of(daemon) as phone:
        phone.sign_in()
        phone.count(phone.start("thick"))
        photos = f"/api/slides/{phone.start('thin')['id']}/photos"
        content = file.read_bytes()
        for copy in (1, 2):
            for at in range(0, len(content), _PIECE_BYTES):
                phone.ask(
                    "PUT",
                    f"{photos}/{copy}{file.suffix}?offset={at}&size={len(content)}",
                    content[at : at + _PIECE_BYTES],
                )
        phone.post(photos.removeprefix("/api") + "/read")
        soon(lambda: not phone.json(photos)["reading"], f"{file.name} was not read")
        return daemon.status("VmHWM") * 1024 // 10**6, phone.json(photos)["photos"][0]["text"]


def main() -> None:
    peaks = {}
    with tempfile.TemporaryDirectory() as folder:
        for file in map(Path, sys.argv[1:]) if sys.argv[1:] else _made(Path(folder)):
            peaks[file.name], outcome = peak_mb(Rig(Path(folder), *TWELVE_MEGAPIXELS), file)
            size_mb = file.stat().st_size / 10**6
            print(f"{file.name:16} {size_mb:4.0f} MB   peak {peaks[file.name]} MB   {outcome}", file=sys.stderr)
    worst = max(peaks, key=peaks.__getitem__)
    measure = f"The daemon's peak, in the worst of {len(peaks)} formats"
    report([Promise(measure, f"{peaks[worst]} MB ({worst})", f"at most {MOST_MB} MB", peaks[worst] <= MOST_MB)])


if __name__ == "__main__":
    main()
