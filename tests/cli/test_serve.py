import json
import socket
from urllib.request import Request, urlopen

import pytest
from click.testing import CliRunner

from phones import serving
from smearbox.cli import main
from stations import wait_for


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--demo", "--host", "0.0.0.0"], "loopback only"),
        (["--camera", "no-such-folder"], "no-such-folder"),
        (["--um-per-px", "nan"], "--um-per-px"),
        (["--motors", "/dev/null"], "grbl:PORT"),
        (["--motors", "sim", "--camera", "none"], "--camera sim"),
    ],
)
def test_a_wrong_call_names_its_cause(tmp_path, options, cause):
    done = run("serve", "--data-dir", tmp_path, *options)
    assert (done.exit_code > 0, cause in done.output) == (True, True)


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run("serve", "--demo", "--data-dir", tmp_path, "--port", taken.getsockname()[1])
    assert "Choose another --port" in done.output


def test_an_administrator_from_the_console_signs_in_and_a_second_daemon_is_kept_out(tmp_path):
    assert "first that anyone tries" in run("administrator", "Ama", "--data-dir", tmp_path, "--pin", "1234").output
    assert run("administrator", "Ama", "--data-dir", tmp_path, "--pin", "2580").exit_code == 0
    with serving("--data-dir", tmp_path, "--camera", "sim") as url:
        request = Request(f"{url}api/sign-in", b'{"name": "Ama", "pin": "2580"}', {"Content-Type": "application/json"})
        with urlopen(request) as answer:
            assert json.load(answer)["token"]
        assert "Another smearbox" in run("serve", "--data-dir", tmp_path, "--camera", "sim", "--port", 0).output


def test_a_motor_board_that_is_not_plugged_in_is_named_on_the_page(tmp_path):
    with serving("--demo", "--data-dir", tmp_path, "--motors", f"grbl:{tmp_path / 'port'}") as url:

        def page():
            with urlopen(url) as answer:
                return answer.read()

        wait_for(lambda: b"The motor board cannot be reached" in page())
