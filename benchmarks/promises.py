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
    return markdown_table(["Measure", "Figure"], [[promise.measure, promise.figure] for promise in promises])


def exit_by(promises: Iterable[Promise]) -> NoReturn:
    """Name each figure that is outside its limit on standard error, and exit with 1 if there is one."""
    for promise in (missed := [promise for promise in promises if not promise.met]):
        click.echo(f"Outside its limit ({promise.target}): {promise.measure}", err=True)
    sys.exit(bool(missed))


def report(promises: Iterable[Promise]) -> NoReturn:
    """Print the table, and exit by it."""
    promises = list(promises)
    click.echo(promises_table(promises))
    exit_by(promises)
