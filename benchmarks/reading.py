"""How the slide reader does on whole sets: the table of docs/measurements.md.

With no arguments it runs every check. All but `sweep` need ../shared. Exits with 1 if a figure is outside its limit.
"""

import runpy
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import click
import cv2
import numpy as np

import not_films
import sweeps
from hand_held import shot
from media import write_video
from promises import Promise, report
from real_fields import DATA, SETS, RealField, real_fields
from smearbox.exam.terms import REFERENCE_CELL, Film, Label
from smearbox.reading.alone import read_alone
from smearbox.reading.files.frames import Footage
from smearbox.reading.registration.field_state import FieldState
from smearbox.reading.registration.motion import Pose
from smearbox.reading.scales import Scales
from smearbox.reading.scanner import Scanner
from smearbox.reading.slide import SlideReader
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.detection import Picture
from smearbox.vision.scale import scale_from_red_cells
from smearbox.vision.texture import COARSE_UM_PER_PX

TOLERANCE = 0.05
# Unrelated film reaches about 0.2.
SAME_PIXELS = 0.7


def gates() -> Iterator[Promise]:
    cheap_optics = runpy.run_path(str(DATA.parent / "score.py"))["cheap_optics"]
    passed: Counter[str] = Counter()
    fields = 0
    for index, field in (numbered for name in SETS for numbered in enumerate(real_fields(name))):
        cheap = not_films.as_jpeg(cheap_optics(field.picture, field.um_per_px, np.random.default_rng(index)))
        small = field.at_scale(max(field.um_per_px, sweeps.UM_PER_PX))
        other = next(film for film in Film if film is not field.film)
        fields += 1
        passed["real"] += _passes(field.film, field.um_per_px, field.picture)
        passed["cheap"] += _passes(field.film, field.um_per_px, cheap)
        passed["blurred"] += _passes(field.film, small.um_per_px, not_films.defocused(small.picture, small.um_per_px))
        passed["other"] += _passes(other, small.um_per_px, small.picture)
    for key, measure, least in (("real", "Real fields that pass the gates", 0.95), ("cheap", "With cheap optics", 0.9)):
        yield Promise(measure, f"{passed[key]} of {fields}", f"at least {least:.0%}", passed[key] >= least * fields)
    for key, measure in (("blurred", "Blurred by 1.5 um"), ("other", "On the other film's examination")):
        yield Promise(measure, f"{passed[key]} of {fields}", "none", not passed[key])

    frames = [not_films.page(ink, seed) for ink in not_films.INKS for seed in range(8)]
    frames += [not_films.static(), *map(not_films.plain, (0, 128, 255)), not_films.plain(128, sigma=30)]
    tries = [_passes(*case) for case in product(Film, (0.06, 0.11, 0.16, 0.22, 0.3), frames)]
    yield Promise("Pages, noise and plain frames that pass", f"{sum(tries)} of {len(tries)}", "none", not any(tries))


def merges() -> Iterator[Promise]:
    """Each set as one slide. The groups miss some small overlaps, so a join across them is checked by its pixels."""
    fields, false, true = 0, 0, []
    for name in SETS:
        readers: dict[float, SlideReader] = {}
        laid: defaultdict[float, list[RealField]] = defaultdict(list)
        for field in real_fields(name):
            reader = readers.setdefault(field.um_per_px, sweeps.new_reader(field.film, field.um_per_px))
            (reading,) = sweeps.read_all(reader, [field.picture])
            fields += 1
            if not reading.used:
                continue
            small = field.at_scale(COARSE_UM_PER_PX)
            for number, pose in FieldState.from_bytes(reading.state).poses:
                if (earlier := laid[field.um_per_px][number]).group != field.group:
                    share, likeness = _overlap(earlier.picture, small.picture, pose)
                    false += likeness < SAME_PIXELS
                    true += [f"{share:.0%}"] * (likeness >= SAME_PIXELS)
            laid[field.um_per_px].append(small)
    figure = f"{false} of {fields}" + (f"; real overlaps across groups: {', '.join(true)}" if true else "")
    yield Promise("Fields laid on unrelated film of another group", figure, "none", not false)


def turned() -> Iterator[Promise]:
    """Each field through an eyepiece's circle, and then three times more at a random angle and zoom."""
    rng = np.random.default_rng(0)
    for film in Film:
        pairs = defaultdict(list)
        for field in (field for name in SETS if name.startswith(film) for field in real_fields(name, most=8)):
            picture = field.at_scale(max(field.um_per_px, sweeps.UM_PER_PX)).picture
            middle, side = _middle(picture), min(*picture.shape[:2], 480)
            poses = [(0.0, 1.0), *((rng.uniform(0, 360), rng.uniform(1, 1.1)) for _ in range(3))]
            shots = [shot(picture, middle, *pose, size=(side, side), circle=True) for pose in poses]
            reader = sweeps.new_reader(film, max(field.um_per_px, sweeps.UM_PER_PX))
            readings = sweeps.read_all(reader, (not_films.noisy(each, 3, seed) for seed, each in enumerate(shots)))
            if readings[0].used:
                pairs["area"].append((reader.area_mm2, readings[0].new_area_mm2))
                for what, label in (("cells", REFERENCE_CELL[film]), ("suspects", Label.PARASITE)):
                    pairs[what].append((sweeps.counts(readings)[label], sweeps.counts(readings[:1])[label]))
        for what, measured in pairs.items():
            yield _agreement(f"{film.capitalize()} field as four turned and zoomed photos: {what}", measured)


def overlaps() -> Iterator[Promise]:
    """The left parts of a set's fields as one slide, then each right part. They share 15%, along their long sides."""
    found: Counter[str] = Counter()
    for name in SETS:
        fields = [field.at_scale(sweeps.UM_PER_PX).picture for field in real_fields(name, most=12, one_a_group=True)]
        film, size = Film(name.split("/")[0]), (480, 640)
        fixed, hand_held = sweeps.fixed_camera_reader(film, size), sweeps.new_reader(film)
        for reader, camera, degrees in ((fixed, "a fixed camera", 0), (hand_held, "a turned photo", 177)):
            parts = [
                [
                    shot(picture, (x + way * 0.425 * size[0], y), turn, size=size)
                    for way, turn in ((-1, 0), (1, degrees))
                ]
                for picture, (x, y) in zip(fields, map(_middle, fields), strict=True)
            ]
            for laid, (_, right) in zip(sweeps.read_all(reader, [left for left, _ in parts]), parts, strict=True):
                if laid.used and (reading := reader.press(not_films.noisy(right, 3))).used:
                    number = FieldState.from_bytes(laid.state).number
                    found[camera] += number in dict(FieldState.from_bytes(reading.state).links)
                    found[f"tried with {camera}"] += 1
    for camera in ("a fixed camera", "a turned photo"):
        hits, tries = found[camera], found[f"tried with {camera}"]
        measure = f"Overlaps of 15% with an earlier field that are found, with {camera}"
        yield Promise(measure, f"{hits} of {tries}", "at least 90%", hits >= 0.9 * tries)


def objectives() -> Iterator[Promise]:
    """Each set as one slide, with its scale stated wrongly. The reading ends at the verdict."""
    for name in SETS:
        fields = [field.at_scale(max(field.um_per_px, sweeps.UM_PER_PX)) for field in real_fields(name, most=37)]
        noticed: dict[float, int | None] = {}
        for magnified in (0.4, 0.6, 1, 1.5, 2, 2.4):
            reader, noticed[magnified] = sweeps.new_reader(fields[0].film), None
            for number, field in enumerate(fields, start=1):
                reader.commit(reader.press(field.picture, field.um_per_px * magnified))
                if reader.wrong_scale:
                    noticed[magnified] = number
                    break
        in_error = noticed.pop(1)
        figure = ", ".join(str(number or "never") for number in noticed.values())
        figure += f"; at the right scale {in_error or 'never'} in {len(fields)}"
        measure = f"Fields until the verdict, with cells 0.4, 0.6, 1.5, 2 and 2.4 times their size: {name}"
        yield Promise(measure, figure, "only a wrong scale, and each", all(noticed.values()) and not in_error)


def windows() -> Iterator[Promise]:
    """Figures for overlapping windows, read from files by `scan`'s own code."""
    for film in Film:
        fields = [
            field.at_scale(max(field.um_per_px, 0.13))
            for name in SETS
            if name.startswith(film)
            for field in real_fields(name, most=20 if name == SETS[0] else 4)
        ]
        if film is Film.THICK:
            # These hold under fifty white cells, and any change of pixels takes a few across the threshold either way.
            fields += [replace(f, picture=np.flip(f.picture, axes).copy()) for f in fields for axes in (0, 1, (0, 1))]
        wholes = [read_alone(sweeps.shipped_detector(film), field.picture, field.um_per_px) for field in fields]
        expected = [(whole.new_area_mm2, sweeps.counts([whole])[REFERENCE_CELL[film]]) for whole in wholes]
        for way in ("nine windows", "a panning video", "ten noisy shots"):
            found = [_scanned(field, way) for field in fields]
            for column, what in enumerate(("area", "cells")):
                pairs = [(got[column], whole[column]) for got, whole in zip(found, expected, strict=True)]
                yield _agreement(f"{film.capitalize()} field as {way}: {what}", pairs)


def sweep() -> Iterator[Promise]:
    """A sweep's counts against those of the same detector on the same film, read once."""
    for film in Film:
        pairs = defaultdict(list)
        for seed in range(3):
            slide, stops = SimulatedSlide(film, seed, parasites_per_ul=sweeps.DENSE[film]), sweeps.wandering(seed)
            reader = sweeps.new_reader(film)
            found = sweeps.counts(sweeps.read_all(reader, sweeps.frames_along(slide, stops), sweeping=True))
            area_mm2, once = sweeps.read_once(slide, stops)
            pairs["area"].append((reader.area_mm2, area_mm2))
            pairs["suspects"].append((found[Label.PARASITE], once[Label.PARASITE]))
            pairs["cells"].append((found[REFERENCE_CELL[film]], once[REFERENCE_CELL[film]]))
        for what, measured in pairs.items():
            yield _agreement(f"Wandering sweep of the simulated {film} film: {what}", measured)


def scale() -> Iterator[Promise]:
    for name in (name for name in SETS if name.startswith(Film.THIN)):
        measured = scale_from_red_cells(field.picture for field in real_fields(name, most=12))
        error = measured.um_per_px / next(real_fields(name)).um_per_px - 1
        yield Promise(f"Scale from red cells against the stated one: {name}", f"{error:+.0%}", "20%", abs(error) < 0.2)


def _passes(film: Film, um_per_px: float, picture: Picture) -> bool:
    return sweeps.new_reader(film, um_per_px).press(picture).used


def _middle(picture: Picture) -> tuple[float, float]:
    return picture.shape[1] / 2, picture.shape[0] / 2


def _overlap(earlier: Picture, later: Picture, pose: Pose) -> tuple[float, float]:
    """The share of the later frame that the earlier one shows, and the correlation of their green pixels there."""
    laid, shared = (
        cv2.warpAffine(image, pose.inverse.matrix, later.shape[1::-1], flags=cv2.INTER_NEAREST)
        for image in (earlier[..., 1], np.ones(earlier.shape[:2], np.uint8))
    )
    return float(shared.mean()), float(np.corrcoef(laid[shared > 0], later[..., 1][shared > 0])[0, 1])


def _scanned(field: RealField, way: str) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        if "video" in way:
            write_video(Path(folder, "pan.mp4"), sweeps.pan(field.picture))
        else:
            shots = (not_films.noisy(field.picture, 3, seed) for seed in range(10))
            for number, picture in enumerate(sweeps.windows(field.picture) if "windows" in way else shots):
                cv2.imwrite(f"{folder}/{number}.bmp", picture)
        scanner = Scanner(sweeps.shipped_detector(field.film), Scales(field.um_per_px))
        list(scanner.scan(Footage([Path(folder)])))
    return scanner.tally.area_mm2, scanner.tally.cells


def _agreement(measure: str, pairs: Sequence[tuple[float, float]]) -> Promise:
    """How (found, expected) pairs agree. A count may be one off, since a thick field holds only a few white cells."""
    found, expected = np.sum(pairs, axis=0)
    near = sum(abs(got - whole) <= max(TOLERANCE * whole, isinstance(whole, int)) for got, whole in pairs)
    figure = f"{found / expected - 1:+.1%} in all; {near} of {len(pairs)} within 5%"
    return Promise(measure, figure, "5%", abs(found / expected - 1) <= TOLERANCE)


CHECKS = {check.__name__: check for check in (gates, merges, turned, overlaps, windows, sweep, objectives, scale)}


@click.command(help=__doc__)
@click.argument("checks", nargs=-1, type=click.Choice(list(CHECKS)))
def main(checks: tuple[str, ...]) -> None:
    if checks != ("sweep",) and not DATA.is_dir():
        raise click.UsageError(f"The real fields are not in {DATA}. Only `sweep` runs without them.")
    cv2.setNumThreads(1)
    report(promise for name in checks or CHECKS for promise in CHECKS[name]())


if __name__ == "__main__":
    main()
