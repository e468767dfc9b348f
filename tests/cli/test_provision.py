import shutil
import subprocess

import cv2
import pytest
from click.testing import CliRunner

from needs import need
from smearbox.appliance.boot_file import FILE_NAME, format_settings, read_settings
from smearbox.appliance.box_settings import BoxSettings
from smearbox.cli import main


@pytest.fixture
def card(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(format_settings(BoxSettings()))
    return tmp_path


def provision(card, *options):
    return CliRunner().invoke(main, ["provision", str(card), "--label", str(card / "label.pdf"), *options])


def test_a_card_gets_its_own_password_and_keeps_it_when_something_else_is_changed(card):
    printed = provision(card, "--country", "ug").output
    first = read_settings(card / FILE_NAME).settings
    assert len(first.password) >= 12 and first.password in printed
    provision(card, "--language", "fr")
    assert read_settings(card / FILE_NAME).settings == BoxSettings(first.name, first.password, "UG", language="fr")


def test_the_printed_labels_codes_join_the_wifi_and_open_the_page(card):
    need(shutil.which("pdftoppm"), "needs poppler-utils")
    provision(card, "--name", "Lab; 2", "--password", "a:long,one")
    subprocess.run(
        ["pdftoppm", "-r", "200", "-H", "700", "-singlefile", card / "label.pdf", card / "label"], check=True
    )
    _, codes, *_ = cv2.QRCodeDetectorAruco().detectAndDecodeMulti(cv2.imread(str(card / "label.ppm")))
    assert set(codes) == {"WIFI:T:WPA;S:Lab\\; 2;P:a\\:long,one;;", "http://10.42.0.1/"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--password", "short"], "--password: a Wi-Fi password has 8 to 63"),
        (["--name", "two\nlines"], "invisible character"),
        (["--clinic-wifi-name", "Clinic"], "open network"),
        (["--label", "/no/such/folder/label.pdf"], "cannot be written"),
    ],
)
def test_a_mistake_leaves_the_card_as_it_was(card, options, cause):
    result = provision(card, *options)
    assert (result.exit_code, cause in result.output) == (1, True)
    assert read_settings(card / FILE_NAME).settings == BoxSettings()


def test_another_drive_is_left_alone(tmp_path):
    assert "drive named SMEARBOX" in provision(tmp_path).output
    assert not list(tmp_path.iterdir())
