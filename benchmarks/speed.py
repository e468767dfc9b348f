"""The speed tables of docs/measurements.md, from one interleaved run. Run it on an idle computer."""

import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import product
from pathlib import Path

import click

from peer import PEER_UM_PER_PX, RUNTIMES, open_peer
from promises import Promise, exit_by, promises_table
from real_fields import DATA, real_fields
from smearbox.cli.bench_frames import (
    FIELDS_TIMED,
    PI_HQ,
    TIME_HEADINGS,
    WEBCAM,
    WITH_COVERING,
    CameraFormat,
    TimedModel,
    simulated_fields,
)
from smearbox.cli.bench_operators import operators_table
from smearbox.cli.bench_timing import Times, Trial, hardware, interleave, thread_counts
from smearbox.cli.markdown import markdown_table
from smearbox.exam.terms import Film
from smearbox.vision.detection import Picture
from speed_daemon import daemon_promises
from speed_healthy import healthy_slide_table
from speed_networks import (
    CONVOLUTION_MULTIPLY_ADDS,
    CONVOLUTION_SIZE,
    converted_networks,
    large_convolution,
    network_trial,
)
from speed_slides import nth_field_trial, sweep_trial

ROOT = Path(__file__).resolve().parent.parent
REAL_SETS = {Film.THICK: "thick/four-species", Film.THIN: "thin/iml"}
CAMERAS = WEBCAM, PI_HQ
TIMES_THE_PEER = 5
SWEEP_SHARE, LAST_FIELD_TIMES = 0.5, 1.5
CONVOLUTION = "One large INT8 convolution"


def real_frames(film: Film, sensor: CameraFormat) -> Iterator[Picture]:
    """The middle of validation fields from different slides, as the sensor would show it."""
    for field in real_fields(REAL_SETS[film], FIELDS_TIMED, one_a_group=True):
        picture = field.at_scale(sensor.um_per_px).picture
        top, left = (picture.shape[0] - sensor.height_px) // 2, (picture.shape[1] - sensor.width_px) // 2
        yield picture[top : top + sensor.height_px, left : left + sensor.width_px].copy()


def press_table(times: Mapping[Hashable, Times], setups: Sequence[TimedModel]) -> str:
    rows = [
        [each.film, str(each.sensor), str(each.threads), *each.cells(times[each.film, each.sensor, each.threads])]
        for each in setups
    ]
    return markdown_table(["Film", "Frame", "Threads", *TIME_HEADINGS], rows)


def networks_table(times: Mapping[Hashable, Times], names: Sequence[str]) -> str:
    columns = list(product(CAMERAS, thread_counts()))
    rows = [[name, *(f"{times[name, sensor, threads].median():.1f}" for sensor, threads in columns)] for name in names]
    headings = [f"{sensor}, {threads} thread{'s' * (threads > 1)}" for sensor, threads in columns]
    return markdown_table(["A network alone", *headings], rows)


def targets(times: Mapping[Hashable, Times], long_slide: int) -> Iterator[Promise]:
    def ratio(measure: str, ms: float, of_ms: float, *, least: float = 0, most: float = float("inf")) -> Promise:
        target = f"at least {least}" if least else f"at most {most}"
        return Promise(measure, f"{ms:.1f} / {of_ms:.1f} ms = {ms / of_ms:.2f}", target, least <= ms / of_ms <= most)

    for sensor, film in product(CAMERAS, Film):
        if peers := [times[key].median() for name in RUNTIMES.values() if (key := (name, sensor, 1)) in times]:
            measure = f"The faster peer's network / our press: {film}, {sensor}"
            yield ratio(measure, min(peers), times[film, sensor, 1].median(), least=TIMES_THE_PEER)
    for sensor, film in product(CAMERAS, Film):
        sweep, press = times["sweep", film, sensor], times["press", film, sensor]
        measure = f"Sweep frame / press: {film}, {sensor} ({sweep.ms['counted'][-1]:.0%} of the new film counted)"
        yield ratio(measure, sweep.mean(), press.mean(WITH_COVERING), most=SWEEP_SHARE)
    for film in Film:
        last, tenth = (times["field", film, nth].median() for nth in (long_slide, 10))
        yield ratio(f"Field {long_slide:,} / field 10: {film}, {WEBCAM}", last, tenth, most=LAST_FIELD_TIMES)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--peer-dir", type=Path, default=ROOT / "build" / "peer", help="The peer's own environment.")
@click.option("--no-peer", is_flag=True, help="Leave YOLO26n out, and install nothing.")
@click.option("--no-daemon", is_flag=True, help="Leave out the daemon's rows.")
@click.option("--rounds", type=click.IntRange(1), default=24)
@click.option("--long-slide", type=click.IntRange(10), default=2000, help="Fields on the long slide.")
def main(peer_dir: Path, no_peer: bool, no_daemon: bool, rounds: int, long_slide: int) -> None:
    load = os.getloadavg()[0]
    networks = converted_networks(PEER_UM_PER_PX)
    trials: dict[Hashable, Trial] = {}
    setups = []
    for film, sensor in product(Film, CAMERAS):
        simulated = simulated_fields(film, sensor)
        fields = list(real_frames(film, sensor)) if DATA.is_dir() else simulated
        for threads in thread_counts():
            setups.append(TimedModel(film, sensor, threads))
            trials[film, sensor, threads] = setups[-1].presses(fields)
        trials["press", film, sensor] = TimedModel(film, sensor).presses(simulated)
        trials["sweep", film, sensor] = sweep_trial(TimedModel(film, sensor))
    for film, nth in product(Film, (10, long_slide)):
        trials["field", film, nth] = nth_field_trial(TimedModel(film, WEBCAM), nth)

    runtimes = {} if no_peer else RUNTIMES
    with nullcontext() if no_peer else open_peer(peer_dir) as peer:
        trials[CONVOLUTION] = network_trial(large_convolution(), CONVOLUTION_SIZE, 1)
        for threads in thread_counts():
            for sensor in CAMERAS:
                for name, (model, um_per_px) in networks.items():
                    trials[name, sensor, threads] = network_trial(model, sensor.size_at(um_per_px, 32), threads)
                if peer:
                    for runtime, name in runtimes.items():
                        trials[name, sensor, threads] = peer.trial(runtime, sensor, threads)
        times = interleave(trials, rounds)

    source = "real validation fields" if DATA.is_dir() else "the simulated slide"
    click.echo(f"{hardware()}; load {load:.1f} before the run. {rounds} rounds on {source}.\n")
    click.echo(press_table(times, setups))
    click.echo(networks_table(times, [*runtimes.values(), *networks]))
    best_rate = CONVOLUTION_MULTIPLY_ADDS / times[CONVOLUTION].median() / 1e6
    click.echo(f"On one thread, one large INT8 convolution reaches {best_rate:.0f} G multiply-adds/s.\n")
    promises = [*targets(times, long_slide), *([] if no_daemon else daemon_promises())]
    click.echo(promises_table(promises))
    if DATA.is_dir():
        click.echo(healthy_slide_table())
    click.echo(operators_table())
    if not networks:
        click.echo("The float and modified YOLOv3 rows need TensorFlow, from the `train` extra.")
    exit_by(promises)


if __name__ == "__main__":
    main()
