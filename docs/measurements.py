"""Run benchmarks again, and put their tables into measurements.md: python docs/measurements.py speed stress"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import click

PAGE = Path(__file__).with_suffix(".md")
BLOCK = re.compile(
    r"^<!-- python (?P<command>benchmarks/(?P<name>\w+)\.py.*?) -->\n(?P<text>(?s:.*?))^<!-- end -->", re.M
)


def blocks(page: Path) -> dict[str, re.Match[str]]:
    return {block["name"]: block for block in BLOCK.finditer(page.read_text(encoding="utf-8"))}


def rewrite(page: Path, name: str, output: str) -> None:
    if not re.search(r"^\| -", output, re.M):
        raise click.ClickException(f"The output of {name} has no table, so its block stays as it was.")
    block = blocks(page)[name]
    before, after = block.string[: block.start("text")], block.string[block.end("text") :]
    page.write_text(f"{before}\n{output.strip()}\n\n{after}", encoding="utf-8")


@click.command()
@click.argument("names", nargs=-1, required=True)
@click.option("--from", "saved", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Saved output.")
@click.option("--page", type=click.Path(exists=True, dir_okay=False, path_type=Path), default=PAGE)
def main(names: tuple[str, ...], saved: Path | None, page: Path) -> None:
    """Rewrite the named blocks with what their commands print, or one block with its saved standard output.

    A benchmark that misses a target is written all the same, and the exit status is then 1.
    """
    known = blocks(page)
    if unknown := [name for name in names if name not in known]:
        raise click.UsageError(f"There is no block named {unknown[0]}. Choose from {', '.join(known)}.")
    if saved:
        if len(names) > 1:
            raise click.UsageError("A saved output fills one block.")
        rewrite(page, names[0], saved.read_text(encoding="utf-8"))
        return
    missed = False
    for name in names:
        command = [sys.executable, *shlex.split(known[name]["command"])]
        done = subprocess.run(command, cwd=page.parents[1], stdout=subprocess.PIPE, text=True, check=False)
        rewrite(page, name, done.stdout)
        missed |= bool(done.returncode)
    sys.exit(missed)


if __name__ == "__main__":
    main()
