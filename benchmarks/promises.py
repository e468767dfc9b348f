"""Measured figures, and the limits that they must keep to."""

import sys
from collections.abc import Iterable
from typing import NamedTuple, NoReturn

import click

from smearbox.cli.markdown import markdown_table


class Promise(NamedTuple):
    measure: str
    figure: str
    target: str
    met: bool


def promises_table(promises: Iterable[Promise]) -> str:
    """The figures, for the docs. Each one that is outside its limit is also named on standard error."""
    rows = []
    for measure, figure, target, met in promises:
        rows.append([measure, figure])
        if not met:
            click.echo(f"Outside its limit ({target}): {measure}", err=True)
    return markdown_table(["Measure", "Figure"], rows)


def report(promises: Iterable[Promise]) -> NoReturn:
    """Print the table, and exit with 1 if a figure is outside its limit."""
    promises = list(promises)
    click.echo(promises_table(promises))
    sys.exit(not all(promise.met for promise in promises))
