"""Running the operating system's programs."""

import subprocess
from collections.abc import Callable

from smearbox.errors import SmearboxError

Run = Callable[..., str]


class ProgramError(SmearboxError):
    pass


def run(*command: str, stdin: str = "") -> str:
    """The program's output. No shell is involved."""
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise ProgramError(f"{command[0]} could not be run: {error}") from error
    if done.returncode:
        raise ProgramError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def journal(*selection: str) -> list[str]:
    """This boot's last log lines. There are none on a system without a journal, or for a user who may not read it."""
    try:
        return run("journalctl", "--boot", "--quiet", "--lines=2000", *selection).splitlines()
    except ProgramError:
        return []
