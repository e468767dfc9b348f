import io
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from image_builder import system, update
from image_builder.archives import Archive, Archives
from image_builder.base import cached
from image_builder.boot_test import steps
from image_builder.image import check_machine
from image_builder.libraries import PROJECT, locked_wheels
from image_builder.profiles import PROFILES
from image_builder.signing import load_key, make_key_if_missing
from image_builder.tools import BuildError

from smearbox.appliance.update_file import unpack_update

DEBIAN, RASPBERRY_PI = Archive("copy:///debian", Path("debian.gpg")), Archive("copy:///pi", Path("pi.gpg"))


def test_every_missing_tool_is_named_before_anything_is_built(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(BuildError, match=r"apt install arch-test .*dosfstools e2fsprogs fdisk mmdebstrap mtools"):
        check_machine()


def test_only_the_rpi_profile_uses_raspberry_pis_archive_and_says_when_it_lacks_it():
    both = Archives(DEBIAN, DEBIAN, RASPBERRY_PI)
    assert "deb [signed-by=pi.gpg] copy:///pi trixie main" in both.sources(PROFILES["rpi"])
    assert not any("pi" in source for source in both.sources(PROFILES["debian"]))
    with pytest.raises(BuildError, match="RPI_ARCHIVE"):
        Archives(DEBIAN, DEBIAN, None).sources(PROFILES["rpi"])


def test_the_cache_serves_only_a_finished_build_of_the_same_recipe(tmp_path):
    builds = []

    def build(folder):
        folder.mkdir()
        builds.append(folder)
        if len(builds) == 1:
            raise BuildError("interrupted")

    with pytest.raises(BuildError):
        cached(tmp_path, "base", "recipe", build)
    first, again, changed = (cached(tmp_path, "base", recipe, build) for recipe in ("recipe", "recipe", "another"))
    assert (len(builds), first == again != changed) == (3, True)


def test_nothing_that_would_be_one_secret_on_every_box_stays_in_the_root(tmp_path):
    for path in ("etc/machine-id", "var/lib/systemd/random-seed", "etc/apt/sources.list"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("of the building machine")
    system.write_configuration(tmp_path)
    assert not any("of the building machine" in path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert (tmp_path / "etc/machine-id").exists()


def test_the_signing_key_is_private_and_made_once(tmp_path):
    path = tmp_path / "keys/update-key.pem"
    make_key_if_missing(path)
    first = load_key(path).private_bytes_raw()
    make_key_if_missing(path)
    assert load_key(path).private_bytes_raw() == first
    assert not path.stat().st_mode & 0o077
    path.write_text("no key")
    with pytest.raises(BuildError, match="cannot be read"):
        load_key(path)


def test_an_update_of_this_checkout_is_within_the_boxs_limits_and_has_both_models(tmp_path):
    key = Ed25519PrivateKey.generate()
    unpack_update(io.BytesIO(update.build_update(key, {})), key.public_key(), tmp_path / "box")
    assert {"thick.zip", "thin.zip"} <= {path.name for path in (tmp_path / "box/smearbox/models").iterdir()}
    assert {"LICENSE", "NOTICE"} <= {path.name for path in tmp_path.glob("box/smearbox-*.dist-info/*")}


def test_an_update_brings_what_the_first_card_lacks_and_names_the_rest(tmp_path, monkeypatch):
    brought = []
    monkeypatch.setattr(update, "install_wheels", lambda entries, folder: brought.extend(entries))
    update.gather_update(tmp_path, {"pyserial==3.5": "same", "flask==9.0": "newer", "new==1.0": "new"}, "7.0")
    described = (tmp_path / "smearbox-7.0.dist-info/METADATA").read_text().splitlines()
    assert brought == ["newer", "new"]
    assert {"Version: 7.0", "Requires-Dist: pyserial==3.5", "Requires-Dist: new==1.0"} <= set(described)


def test_a_box_gets_each_locked_wheel_by_its_hash_but_for_the_systems_numpy_and_those_for_windows():
    wheels = {wheel.partition("==")[0]: entry for wheel, entry in locked_wheels().items()}
    assert locked_names() - wheels.keys() == {"numpy", "colorama"}
    assert all("--hash=sha256:" in entry for entry in wheels.values())


def test_the_notice_names_every_library():
    assert locked_names() <= set(re.findall(r"[\w-]+", (PROJECT / "NOTICE").read_text()))


def locked_names():
    return set(re.findall(r"(?m)^([\w-]+)==", (PROJECT / "requirements/box.txt").read_text()))


def test_a_step_that_meets_the_unforeseen_fails_alone_and_leaves_its_log(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(steps.STEPS, "hotspot", lambda rig: [][0])
    rig = SimpleNamespace(folder=tmp_path, guest=SimpleNamespace(shell=lambda script: "the journal"))
    assert not steps.passes("hotspot", rig)
    assert capsys.readouterr().out == "hotspot\n  FAILED  IndexError('list index out of range')\n"
    assert (tmp_path / "hotspot.log").read_text().endswith("out of range\nthe journal")
