"""Run a `smearbox` command in a process of its own, and measure it."""

import os
import sys
import time

import click


def run_smearbox(*arguments: object) -> tuple[float, float]:
    """The seconds from its start to its end, and its peak memory in MB. What it prints goes to standard error."""
    command, started = [sys.executable, "-m", "smearbox", *map(str, arguments)], time.perf_counter()
    process = os.posix_spawn(sys.executable, command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
    _, status, usage = os.wait4(process, 0)
    if status:
        raise click.ClickException(f"smearbox {arguments[0]} failed.")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6
