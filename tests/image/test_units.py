import re
import shlex
import shutil
import subprocess
from importlib.util import find_spec

import pytest
from image_builder import system
from image_builder.libraries import PROJECT

from boxes import Programs
from needs import need
from smearbox.appliance.layout import HOTSPOT_ADDRESS, BoxLayout
from smearbox.appliance.motor_port import grant_motor_port
from smearbox.cli.serve import serve

UNITS = {path.name: path.read_text() for path in (PROJECT / "systemd").iterdir()}


def setting(unit, name):
    return re.findall(rf"(?m)^{name}=-?(.*)", UNITS[unit])


def analyze(*arguments):
    need(shutil.which("systemd-analyze"), "needs systemd")
    done = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
def root(tmp_path):
    """The image's configuration, over empty programs and the targets that every unit depends on."""
    system.write_configuration(tmp_path)
    for program in ("usr/bin/python3", "usr/sbin/dnsmasq", "usr/sbin/rfkill"):
        (tmp_path / program).parent.mkdir(exist_ok=True)
        (tmp_path / program).touch(mode=0o755)
    (tmp_path / "etc/systemd/system/sysinit.target").write_text("[Unit]\nDefaultDependencies=no\n")
    return tmp_path


def test_systemd_finds_nothing_wrong_with_the_units(root):
    assert analyze("verify", f"--root={root}", "--man=no", *UNITS) == (0, "")


def test_the_daemons_exposure_is_at_most_three(root):
    status, report = analyze("security", f"--root={root}", "--offline=yes", "--threshold=30", "smearbox.service")
    assert (status, "Overall exposure level for smearbox.service" in report) == (0, True), report


def test_the_units_run_modules_that_exist_and_give_serve_options_that_it_has(tmp_path):
    modules = re.findall(r" -m (\S+)", "".join(UNITS.values()))
    assert len(modules) == 4 and all(map(find_spec, modules))
    source = re.findall(r'SOURCE=(.*)"', UNITS["smearbox.service"])[0]
    card = BoxLayout(tmp_path)
    card.this_boot.mkdir(parents=True)
    grant_motor_port(card, "grbl:/dev/ttyUSB0", Programs())
    motors = re.findall(r'MOTORS="(.*)"', card.motors_option.read_text())[0]
    command = shlex.split(setting("smearbox.service", "ExecStart")[0].replace("$SOURCE $MOTORS", f"{source} {motors}"))
    options = serve.make_context("serve", command[command.index("serve") + 1 :]).params
    assert (options["appliance"], options["camera"], options["data_dir"]) == (True, "auto", BoxLayout().records)
    assert "/dev/ttyUSB0" in str(options["motors"])


def test_the_units_and_the_code_name_the_same_places(root):
    layout = BoxLayout()
    assert setting("smearbox.service", "ReadWritePaths") == [str(layout.records)]
    assert setting("smearbox.service", "ExecPaths") == [str(layout.updates)]
    assert setting("smearbox.service", "EnvironmentFile") == [str(layout.motors_option)]
    assert setting("smearbox.service", "RuntimeDirectory") == [layout.clock_mark.parent.name]
    assert setting("smearbox-helper.socket", "ListenStream") == [str(layout.helper_socket)]
    assert f"Address={HOTSPOT_ADDRESS}/24" in (root / "etc/systemd/network/10-hotspot.network").read_text()


def test_root_never_runs_an_uploaded_update():
    assert [name for name, text in UNITS.items() if re.search(r"PYTHONPATH=.*/data", text)] == ["smearbox.service"]
    assert setting("smearbox.service", "User") == ["smearbox"]
