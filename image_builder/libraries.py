"""The Python side of the image: the locked libraries, and the application."""

import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from packaging.requirements import Requirement

from image_builder.base import cached
from image_builder.tools import run

PROJECT = Path(__file__).resolve().parent.parent
PYTHON_VERSION = "3.13"
_BOX = {"sys_platform": "linux", "platform_machine": "aarch64", "python_version": PYTHON_VERSION}
_LOCK_ENTRY = re.compile(r"^\w(?:.*\\\n)*.*\n", re.MULTILINE)
_FROM_THE_SYSTEM = "numpy"
_OLDEST_GLIBC_MINOR, _IMAGE_GLIBC_MINOR = 17, 41


def project_version() -> str:
    return str(_project()["version"])


def _project() -> Any:
    return tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]


def locked_wheels() -> dict[str, str]:
    """Each wheel that a box needs, as `name==version`, with its entry in the lock file."""
    wheels = {}
    for entry in _LOCK_ENTRY.findall((PROJECT / "requirements/box.txt").read_text()):
        wanted = Requirement(entry.partition("\\")[0])
        if wanted.name != _FROM_THE_SYSTEM and (not wanted.marker or wanted.marker.evaluate(_BOX)):
            wheels[f"{wanted.name}{wanted.specifier}"] = entry
    return wheels


def install_wheels(entries: Iterable[str], folder: Path) -> None:
    """Unpack the arm64 wheels that these entries of a requirements file name, and check any hashes that they give."""
    platforms = (f"manylinux_2_{minor}_aarch64" for minor in range(_OLDEST_GLIBC_MINOR, _IMAGE_GLIBC_MINOR + 1))
    with TemporaryDirectory() as scratch:
        (Path(scratch) / "box.txt").write_text("\n".join(entries))
        run(
            *(sys.executable, "-m", "pip", "install", "--quiet", "--root-user-action=ignore", "--no-compile"),
            *("--no-deps", "--only-binary=:all:", f"--python-version={PYTHON_VERSION}"),
            *(f"--platform={platform}" for platform in ("manylinux2014_aarch64", *platforms)),
            *(f"--target={folder}", f"--requirement={scratch}/box.txt"),
        )
    shutil.rmtree(folder / "bin", ignore_errors=True)  # These scripts name the building machine's Python.


def locked_libraries(root: Path, cache: Path) -> Path:
    """A folder with the lock file's arm64 wheels, compiled by the Python in `root`."""
    entries = locked_wheels().values()

    def build(folder: Path) -> None:
        inside = root / "opt/smearbox/libraries"
        install_wheels(entries, inside)
        compile_python(root, inside)
        shutil.move(inside, folder)

    return cached(cache, "libraries", PYTHON_VERSION + "".join(entries), build)


def copy_application(folder: Path, version: str | None = None, wheels: Iterable[str] = ()) -> None:
    """The smearbox package, with just enough metadata for it to know its version, and for a box to know its needs."""
    shutil.copytree(PROJECT / "device/smearbox", folder / "smearbox", ignore=shutil.ignore_patterns("__pycache__"))
    version = version or project_version()
    metadata = folder / f"smearbox-{version}.dist-info"
    metadata.mkdir()
    needs = "".join(f"Requires-Dist: {library}\n" for library in (*_project()["dependencies"], *wheels))
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: smearbox\nVersion: {version}\n{needs}")
    for name in _project()["license-files"]:
        shutil.copy(PROJECT / name, metadata)


def compile_python(root: Path, folder: Path) -> None:
    """The box's root is read-only, so whatever is not compiled now is compiled again at every start."""
    inside = Path("/") / folder.relative_to(root)
    compile_all = ("-m", "compileall", "-q", "--invalidation-mode=unchecked-hash")
    native = shutil.which(f"python{PYTHON_VERSION}")  # It makes the same bytecode, without the emulator.
    if native and not subprocess.run([native, "--version"], capture_output=True).returncode:  # pyenv's may not run.
        run(native, *compile_all, "-s", root, "-p", "/", folder)
    else:
        run("chroot", root, "/usr/bin/python3", *compile_all, inside)
