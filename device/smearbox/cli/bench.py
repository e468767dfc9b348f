"""`smearbox bench`: how fast this computer reads a frame."""

from itertools import product

import click

from smearbox.cli.bench_frames import PI_HQ, TIME_HEADINGS, WEBCAM, TimedModel, simulated_fields
from smearbox.cli.bench_operators import operators_table
from smearbox.cli.bench_timing import hardware, interleave, thread_counts
from smearbox.cli.markdown import markdown_table
from smearbox.exam.terms import Film


@click.command(short_help="Time this computer's reading of a frame.")
@click.option("--rounds", type=click.IntRange(1), default=20, help="How often each row is timed.")
@click.option("--operators", is_flag=True, help="Only check that the networks run as INT8 under XNNPACK.")
def bench(rounds: int, operators: bool) -> None:
    """Time a press on the simulated slide, from decoded frame to detections, step by step."""
    click.echo(f"{hardware()}.\n")
    click.echo(operators_table())
    if operators:
        return
    trials = {}
    for film, sensor in product(Film, (WEBCAM, PI_HQ)):
        fields = simulated_fields(film, sensor)
        for threads in thread_counts():
            setup = TimedModel(film, sensor, threads)
            trials[setup] = setup.presses(fields)
    rows = [
        [setup.film, str(setup.sensor), str(setup.threads), *setup.cells(times)]
        for setup, times in interleave(trials, rounds).items()
    ]
    click.echo(markdown_table(["Film", "Frame", "Threads", *TIME_HEADINGS], rows))
    click.echo(f"Simulated slide, {rounds} rounds. The stages are medians, in ms.")
