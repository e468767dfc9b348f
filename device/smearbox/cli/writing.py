"""Write a command's report."""

import os
from collections.abc import Iterable
from pathlib import Path

import click


def write_whole(path: Path, pieces: Iterable[str]) -> None:
    """Whole or not at all, so that the former report is never left cut short."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines(pieces)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise click.ClickException(f"{path} cannot be written: {error.strerror}. Is it open in a program?") from error
