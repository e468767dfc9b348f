import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import cv2
import pytest
from click.testing import CliRunner
from pypdf import PdfReader

from needs import need
from smearbox.appliance.provisioning.boot_file import FILE_NAME, format_settings, read_settings
from smearbox.appliance.provisioning.box_settings import BoxSettings
from smearbox.cli import main
from smearbox.exam.competence import ControlSlide
from smearbox.exam.result import Species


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


CLINICS = """District of Gulu;;;

Clinic;Wi-Fi name;Password;Language;Org unit;DHIS2 age bands;DHIS2 <5 male;DHIS2 5+ male;Control slides;Phone
Awach HC IV;Awach #1;00123456;English;DiszpKrYNg8;<5, 5+;Prlt0C1RF0s;V6L425pT3A0;;0772
Centre de santé Saint-Éloi de la Rivière;;;French;g8upMTyEZGZ;;;;007;
Lalogi;;;;;;;;none;
"""
CONTROLS = 'code,result,density\nC-1,Pf,"1,200"\n007,negative,\n'


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    """Runs the command on the sheet, with a flashed card for each name that has none yet."""
    monkeypatch.chdir(tmp_path)
    Path("clinics.csv").write_bytes(CLINICS.encode("cp1252"))
    Path("controls.csv").write_text(CONTROLS)

    def run(*cards, options=()):
        for card in map(Path, cards):
            if not card.exists():
                card.mkdir()
                (card / FILE_NAME).write_bytes(format_settings(BoxSettings()))
        command = ["provision", "clinics.csv", *cards, "--controls", "controls.csv", "--country", "UG", *options]
        return CliRunner().invoke(main, command)

    return run


def on(card):
    parsed = read_settings(Path(card) / FILE_NAME)
    assert not parsed.mistakes
    return parsed.settings


def test_a_sheet_gives_each_card_its_row_and_one_pdf_has_every_label(fleet):
    result = fleet("a", "b", "c")
    assert "3 of 3" in result.output and "not read: Phone" in result.output
    first, second, third = map(on, "abc")
    known = (ControlSlide("C-1", True, (Species.FALCIPARUM,), 1200), ControlSlide("007", False))
    assert replace(first, dhis2=()) == BoxSettings(
        "Awach #1", "00123456", "UG", language="en", clinic="Awach HC IV", control_slides=known
    )
    assert {"DiszpKrYNg8", "Prlt0C1RF0s", "V6L425pT3A0"} < set(dict(first.dhis2).values())
    assert (second.name, second.language, second.control_slides) == ("Centre de santé Saint-Éloi de", "fr", known[1:])
    assert (third.name, third.dhis2, third.control_slides) == ("Lalogi", (), ())
    (page,) = PdfReader("smearbox-fleet/labels.pdf").pages
    assert all(text in page.extract_text() for box in (first, second, third) for text in (box.clinic, box.password))
    assert second.password != third.password


def test_cards_go_through_one_reader_and_match_labels_that_were_printed_first(fleet):
    fleet()
    printed = PdfReader("smearbox-fleet/labels.pdf").pages[0].extract_text()
    for card in "aabbc":
        fleet(card)
    assert [on(card).name[:6] for card in "abc"] == ["Awach ", "Centre", "Lalogi"]
    assert all(on(card).password in printed for card in "abc")
    assert "Every box of the sheet has a card" in fleet("spare").output
    fleet("spare", options=["--box", "lalogi"])
    assert on("spare") == on("c") == on("smearbox-fleet/lalogi")


def test_a_card_in_use_keeps_its_password_and_a_strangers_card_is_left_alone(fleet):
    for card, name in (("ours", "Lalogi"), ("theirs", "Kitgum")):
        Path(card).mkdir()
        (Path(card) / FILE_NAME).write_bytes(format_settings(BoxSettings(name, "known to phones")))
    assert "no boxes called 'Kitgum'" in fleet("theirs").output
    assert on("theirs") == BoxSettings("Kitgum", "known to phones")
    fleet("ours")
    assert (on("ours").clinic, on("ours").password) == ("Lalogi", "known to phones")
    assert "known to phones" in PdfReader("smearbox-fleet/labels.pdf").pages[0].extract_text()


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("00123456", "123456", "Row 4, password: a Wi-Fi password has 8 to 63"),
        ("00123456", "1,23457E+11", "Row 4, password: the spreadsheet rounded"),
        ("g8upMTyEZGZ", "OU_12", "Row 5, dhis2 org unit: “OU_12” is not a DHIS2 UID"),
        ("g8upMTyEZGZ", "DiszpKrYNg8", "Rows 4 and 5 are different clinics with one DHIS2 organisation unit"),
        ("Lalogi;", "Lalogi;awach 1", "Rows 4 and 6 are both named"),
        ("Lalogi;", ";Lalogi", "Row 6, clinic: it is empty"),
        (";007;", ";7;", "Row 5, control slides: '7' is not in the sheet"),
    ],
)
def test_a_mistake_in_any_row_is_named_and_nothing_is_written(fleet, right, wrong, cause):
    Path("clinics.csv").write_text(CLINICS.replace(right, wrong))
    result = fleet("a")
    assert (result.exit_code, cause in result.output) == (1, True)
    assert on("a") == BoxSettings() and not Path("smearbox-fleet").exists()
