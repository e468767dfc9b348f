"""Measured figures beside their targets."""

from collections.abc import Iterable
from typing import NamedTuple

from smearbox.cli.markdown import markdown_table


class Promise(NamedTuple):
    measure: str
    figure: str
    target: str
    met: bool


def promises_table(promises: Iterable[Promise]) -> str:
    rows = ([measure, figure, target, "yes" if met else "**no**"] for measure, figure, target, met in promises)
    return markdown_table(["Measure", "Figure", "Target", "Met"], rows)
