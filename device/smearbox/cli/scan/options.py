"""The options that `smearbox scan` and `smearbox import` share."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from smearbox.cli.numbers import Number
from smearbox.exam.terms import Film
from smearbox.reading.files.frames import Framing
from smearbox.reading.scales import Scales


def _scales(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> Scales:
    given, for_size = None, {}
    for value in values:
        size, _, number = value.rpartition("=")
        um_per_px = Number(0.005, 5).convert(number, param, ctx)
        if not size:
            given = um_per_px
        elif sides := re.fullmatch(r"\s*(\d{1,6})\s*[xX]\s*(\d{1,6})\s*", size):
            for_size[Framing.of([int(side) for side in sides.groups()])] = um_per_px
        else:
            raise click.BadParameter(f"{size} is not a size in pixels, such as 1920x1080.")
    return Scales(given, for_size)


paths_argument = click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)
)
film_option = click.option(
    "--film",
    required=True,
    type=click.Choice([film.value for film in Film], case_sensitive=False),
    callback=lambda ctx, param, value: Film(value),
)
scale_option = click.option(
    "--um-per-px",
    "scales",
    multiple=True,
    callback=_scales,
    metavar="[WxH=]X",
    help="The scale, of all pictures or of one size. A thin film's can be measured, and a file may state its own.",
)
