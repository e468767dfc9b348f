"""python -m image_builder, which image.mk calls."""

from pathlib import Path

import click

from image_builder.archives import find_archives
from image_builder.boot_test.steps import STEPS, run_steps
from image_builder.camera_test import run_camera_test
from image_builder.image import build_image, check_machine, compress, image_path
from image_builder.libraries import locked_wheels, project_version
from image_builder.profiles import PROFILES
from image_builder.rpi_profile_test import run_rpi_profile_test
from image_builder.signing import load_key, make_key_if_missing
from image_builder.update import build_update
from smearbox.errors import SmearboxError

_PATH = click.Path(path_type=Path, resolve_path=True)
_out = click.option("--out", type=_PATH, default="build/image", help="The folder for the results and the cache.")
_key = click.option("--key", type=_PATH, required=True, help="The private key that updates are signed with.")
_mirror = click.option("--debian-mirror", envvar="DEBIAN_MIRROR", help="By default, the one that this machine uses.")


@click.group()
def main() -> None:
    """Build the SD image, sign updates for it, and test it under emulation."""


@main.command()
@click.option("--profile", type=click.Choice(list(PROFILES)), default="rpi")
@click.option("--rpi-archive", envvar="RPI_ARCHIVE", help="The address of Raspberry Pi's package archive.")
@click.option("--rpi-keyring", envvar="RPI_KEYRING", type=click.Path(exists=True, path_type=Path), help="Its key.")
@click.option("--compress/--no-compress", "compressed", default=True)
@_mirror
@_key
@_out
def image(
    profile: str,
    rpi_archive: str | None,
    rpi_keyring: Path | None,
    compressed: bool,
    debian_mirror: str | None,
    key: Path,
    out: Path,
) -> None:
    """Build the image, with its checksum and its list of packages."""
    check_machine()
    archives = find_archives(debian_url=debian_mirror, rpi_url=rpi_archive, rpi_keyring=rpi_keyring)
    sources = archives.sources(PROFILES[profile])
    make_key_if_missing(key)
    built = build_image(PROFILES[profile], sources, load_key(key).public_key(), out, out / "cache")
    click.echo(compress(built) if compressed else built)


@main.command()
@_key
@_out
def update(key: Path, out: Path) -> None:
    """Sign this checkout's application and libraries, for boxes whose image was built with the same key."""
    path = out / f"smearbox-{project_version()}.update"
    signed = build_update(load_key(key), locked_wheels())
    out.mkdir(parents=True, exist_ok=True)
    path.write_bytes(signed)
    click.echo(path)


@main.command("boot-test")
@click.argument("steps", nargs=-1, type=click.Choice(list(STEPS)))
@click.option("--fields", type=click.Path(exists=True, file_okay=False, path_type=Path), required=True)
@click.option("--um-per-px", type=float, required=True)
@_key
@_out
def boot_test(steps: tuple[str, ...], fields: Path, um_per_px: float, key: Path, out: Path) -> None:
    """Boot the debian image under QEMU, and run the named steps, or all. FIELDS holds real thick-film fields."""
    run_steps(steps or tuple(STEPS), image_path(out, PROFILES["debian"]), load_key(key), fields, um_per_px)


@main.command("camera-test")
@_mirror
@_out
def camera_test(debian_mirror: str | None, out: Path) -> None:
    """Run the ribbon camera's code against the real picamera2, on libcamera's virtual camera."""
    run_camera_test(find_archives(debian_url=debian_mirror), out / "cache")


@main.command("rpi-profile-test")
@_mirror
@_out
def rpi_profile_test(debian_mirror: str | None, out: Path) -> None:
    """Build the rpi profile against a local stand-in for Raspberry Pi's archive."""
    run_rpi_profile_test(find_archives(debian_url=debian_mirror), out)


try:
    main(prog_name="python -m image_builder")
except SmearboxError as error:
    raise SystemExit(f"Error: {error}") from error
