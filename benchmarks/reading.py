"""The whole-set checks of the slide reader, behind the figures in docs/reading.md.

With no arguments it runs them all, which takes about five minutes of one core.
"""

import json
import resource
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path

import click
import cv2
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
sys.path += [str(ROOT / "tests"), str(SHARED)]

import not_films  # noqa: E402
import sweeps  # noqa: E402
from smearbox.exam.terms import REFERENCE_CELL, Film, Label  # noqa: E402
from smearbox.reading.field_state import FieldState  # noqa: E402
from smearbox.reading.slide import read_alone  # noqa: E402
from smearbox.reading.videos import read_frames  # noqa: E402
from smearbox.simulation.camera import SimulatedCamera  # noqa: E402
from smearbox.simulation.slide import SimulatedSlide  # noqa: E402
from smearbox.vision.normalise import resample  # noqa: E402
from smearbox.vision.scale import scale_from_red_cells  # noqa: E402

SETS = ("thick/four-species", "thick/lacuna", "thin/iml", "thin/falciparum-masks", "thin/nih-phone")


def film_of(name):
    return Film(name.split("/")[0])


def fields(name, most=None):
    """(COCO image, picture) for a set's validation fields, or for `most` of them, evenly spread."""
    folder = SHARED / "data" / name
    images = json.loads((folder / "val.json").read_text())["images"]
    for image in images[:: -(-len(images) // (most or len(images)))]:
        yield image, cv2.imread(str(folder / image["file_name"]))


def outcome(film, um_per_px, picture):
    return str(sweeps.new_reader(film, um_per_px).press(picture).reason or "used")


def gates():
    """Which fields pass: as they are, through cheap optics, blurred, and on the other film's examination."""
    from score import cheap_optics

    for name in SETS:
        film, results = film_of(name), defaultdict(Counter)
        other = Film.THIN if film is Film.THICK else Film.THICK
        for index, (image, picture) in enumerate(fields(name)):
            scale = image["um_per_px"]
            cheap = not_films.as_jpeg(cheap_optics(picture, scale, np.random.default_rng(index)))
            zoom = min(scale / sweeps.UM_PER_PX, 1)
            small = resample(picture, (round(image["width"] * zoom), round(image["height"] * zoom)))
            results["real"][outcome(film, scale, picture)] += 1
            results["cheap optics"][outcome(film, scale, cheap)] += 1
            results["blurred"][outcome(film, scale / zoom, not_films.defocused(small, scale / zoom))] += 1
            results["other film"][outcome(other, scale, picture)] += 1
        print(name, {kind: dict(tally) for kind, tally in results.items()})
    frames = [not_films.page(ink, seed) for ink in not_films.INKS for seed in range(8)]
    frames += [not_films.static(), not_films.plain(0), not_films.plain(128), not_films.plain(255)]
    print(
        "no film", Counter(outcome(f, scale, frame) for frame in frames for f in Film for scale in (0.06, 0.11, 0.22))
    )


def merges():
    """Every validation field of a set as one slide: none may be laid on a field of another group."""
    for name in SETS:
        readers, groups, tally = {}, defaultdict(list), Counter()
        for image, picture in fields(name):
            scale = image["um_per_px"]
            reader = readers.setdefault(scale, sweeps.new_reader(film_of(name), scale))
            (reading,) = sweeps.read_all(reader, [picture])
            tally[str(reading.reason or "used")] += 1
            tally["asked to check the objective"] += reading.advice == "check-objective"
            if reading.used:
                linked = {groups[scale][number] for number, _ in FieldState.from_bytes(reading.state).links}
                tally["joined within a group"] += image["group"] in linked
                tally["joined across groups"] += bool(linked - {image["group"]})
                groups[scale].append(image["group"])
        print(name, dict(tally))


def through_video(frames):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pan.mp4")
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 15, frames[0].shape[1::-1])
        for frame in frames:
            writer.write(frame)
        writer.release()
        yield from read_frames(path)


def windows():
    """Area and cells from overlapping windows and from a panning video, over those of the whole field."""
    for name in SETS:
        film, results = film_of(name), defaultdict(list)
        for image, picture in fields(name, most=6):
            zoom = min(image["um_per_px"] / 0.11, 1)
            picture = resample(picture, (round(image["width"] * zoom), round(image["height"] * zoom)))
            scale = image["um_per_px"] / zoom
            whole = read_alone(sweeps.shipped_detector(film), picture, scale)
            ways = {"windows": sweeps.windows(picture), "video": through_video(sweeps.pan(picture))}
            for way, frames in ways.items():
                reader = sweeps.new_reader(film, scale)
                cells = sweeps.counts(sweeps.read_all(reader, frames, sweeping=way == "video"))[REFERENCE_CELL[film]]
                expected = sweeps.counts([whole])[REFERENCE_CELL[film]]
                results[way].append(f"{reader.area_mm2 / whole.new_area_mm2:.3f} {cells}/{expected}")
        for way, result in results.items():
            print(f"{name:22} {way:8}", " | ".join(result))


def swept():
    """A wandering sweep of the simulated slide, against the same film read once."""
    for film in Film:
        for seed in range(3):
            slide, stops = SimulatedSlide(film, seed, parasites_per_ul=150_000), sweeps.wandering(seed)
            reader = sweeps.new_reader(film)
            readings = sweeps.read_all(reader, sweeps.frames_along(slide, stops), sweeping=True)
            area_mm2, once = sweeps.read_once(slide, stops)
            found = sweeps.counts(readings)
            counts = [f"{label} {found[label]}/{once[label]}" for label in (Label.PARASITE, REFERENCE_CELL[film])]
            print(film, f"seed {seed}: {len(stops)} frames, area {reader.area_mm2 / area_mm2:.3f},", *counts)


def scale():
    """The scale from red cells over the set's own, which is good to a fifth, and with the pictures resized."""
    for name in SETS[2:]:
        stated = next(fields(name))[0]["um_per_px"]
        measured = scale_from_red_cells(picture for _, picture in fields(name))
        resized = {}
        for um_per_px in (0.04, 0.2, 0.5):
            zoom = stated / um_per_px
            pictures = (resample(p, (round(i["width"] * zoom), round(i["height"] * zoom))) for i, p in fields(name, 3))
            resized[um_per_px] = round(scale_from_red_cells(pictures).um_per_px / um_per_px, 2)
        print(name, f"{measured.um_per_px / stated:.2f} from {measured.measured} cells; resized:", resized)


def timed(read, picture, reader=None):
    started = time.process_time()
    reading = read(picture)
    if reader:
        reader.commit(reading)
    return (time.process_time() - started) * 1000, reading


def report(name, runs):
    stages = {stage: np.mean([asdict(r.timings)[stage] for _, r in runs]) for stage in asdict(runs[0][1].timings)}
    mean = float(np.mean([ms for ms, _ in runs]))
    print(f"  {name:14} {mean:5.1f} ms  ", ", ".join(f"{stage[:-3]} {ms:.2f}" for stage, ms in stages.items()))
    return mean


def pace():
    """CPU time, interleaved: a sweep frame that is a tenth new against a press."""
    for film in Film:
        camera = SimulatedCamera(SimulatedSlide(film))
        sweeper, presses, strips = sweeps.new_reader(film), [], []
        presser = sweeps.new_reader(film)
        for step in range(130):
            camera.move_by(camera.width_px * camera.um_per_px / 10, 0)
            picture = camera.picture()
            strips.append(timed(sweeper.sweep, picture, sweeper))
            presses.append(timed(presser.press, picture, presser if step % 10 == 0 else None))
        print(film)
        press_ms = report("press", presses[50:])
        print(f"  ratio {report('sweep frame', strips[50:]) / press_ms:.2f}")
        print(f"  ratio {report('young track', strips[5:20]) / report('press', presses[5:20]):.2f}")


def long_slide():
    """The last of 2,000 fields against the tenth, and whether early fields are still recognised."""
    camera = SimulatedCamera(SimulatedSlide(Film.THICK))

    def field(number, dx_um=0):
        camera.move_to(number % 40 * 110 + dx_um, number // 40 * 160)
        return camera.picture()

    short, long = sweeps.new_reader(Film.THICK), sweeps.new_reader(Film.THICK)
    sweeps.read_all(short, map(field, range(9)))
    states = [reading.state for number in range(2000) for reading in sweeps.read_all(long, [field(number)])]
    pairs = [(timed(short.press, picture), timed(long.press, picture)) for picture in map(field, range(2000, 2040))]
    tenth, last = zip(*pairs, strict=True)
    print(f"  ratio {report('field 2,000', last) / report('field 10', tenth):.2f}")
    new = [
        long.press(field(number, -0.7 * 102.4)).new_area_mm2 * long.fields / long.area_mm2
        for number in range(0, 2000, 40)
    ]
    print(f"  {long.fields} used; 30% overlaps recognised: {sum(share < 0.75 for share in new)} of {len(new)}")
    restart_ms, _ = timed(sweeps.new_reader(Film.THICK).restore, filter(None, states))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"  {np.mean([len(s) for s in states]):.0f} bytes a field, restart {restart_ms:.0f} ms, peak {peak_mb:.0f} MB"
    )


CHECKS = {check.__name__: check for check in (gates, merges, windows, swept, scale, pace, long_slide)}


@click.command(help=__doc__)
@click.argument("checks", nargs=-1, type=click.Choice(list(CHECKS)))
def main(checks):
    cv2.setNumThreads(1)
    for name in checks or CHECKS:
        print(f"\n{CHECKS[name].__doc__}")
        CHECKS[name]()


if __name__ == "__main__":
    main()
