from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smearbox.appliance.provisioning.boot_file import (
    LARGEST_BYTES,
    ParsedSettings,
    format_settings,
    parse_settings,
    read_settings,
)
from smearbox.appliance.provisioning.box_settings import BoxSettings
from smearbox.exam.competence import ControlSlide
from smearbox.exam.result import Species
from smearbox.hardware.motors.boards import Board

TYPED = "name = Clínica 2\npassword = two # words\ncountry = MZ\ntime zone = Africa/Maputo\nlanguage = pt\n"
MEANT = BoxSettings("Clínica 2", "two # words", "MZ", "Africa/Maputo", "pt")
FORMER = BoxSettings("former", "former-password", "UG", "Africa/Kampala", "en")


@pytest.fixture
def read(tmp_path):
    def read(content, former=BoxSettings()):  # noqa: B008
        (tmp_path / "smearbox.txt").write_bytes(content)
        return read_settings(tmp_path / "smearbox.txt", former)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_it_reads_as_notepad_saves_it(read, encoding, newline):
    assert read(TYPED.replace("\n", newline).encode(encoding)) == ParsedSettings(MEANT)


def test_it_reads_as_people_type_it(read):
    typed = (
        '  NAME: "Cli\u0301nica 2"\n\nPassword=\u201ctwo # words\u201d \ncountry =\u00a0mozambique\n'
        "Time_Zone\t= africa/maputo\nlanguage =\nlanguage = Português"
    )
    assert read(typed.encode()) == ParsedSettings(MEANT)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("password = short", "8 to 63"),
        ("password = senha-fácil", "accents"),
        (f"name = {'é' * 17}", "at most 32"),
        ("country = Ugand", "'Ugand'"),
        ("time zone = ../../etc/passwd", "not a time zone"),
        ("language = sw", "en, fr, pt"),
        ("clinic wifi address = 192.168.1", "not an address"),
        ("motors = grbl", "not a board and its port"),
        ("motors = marlin:/dev/ttyUSB0", "not a board and its port"),
        ("motors = grbl:COM3", "not a board and its port"),
        ("motors = grbl:/dev/mmcblk0", "not a board and its port"),
        ("motors = grbl:/dev/ttyUSB*", "not a board and its port"),
        ("motors = grbl:/dev/serial/by-id/../../mem", "not a board and its port"),
        ("pasword = long enough", "'pasword' is not one of the settings"),
        ("just a note", "no = sign"),
        ("format = 3", "reads formats 1 and 2"),
        ("control slide = C-1", "write a control slide as"),
    ],
)
def test_a_mistake_names_its_line_and_keeps_the_former_value(read, line, cause):
    reading = read(f"# comment\n{line}\n".encode(), FORMER)
    assert reading.settings == FORMER
    assert [mistake.startswith("Line 2: ") and cause in mistake for mistake in map(str, reading.mistakes)] == [True]


@pytest.mark.parametrize("last_line", ["format = 1", "format = 2", ""])
@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Motors: GRBL : ttyusb0  # the stage", "grbl:/dev/ttyUSB0"),
        ("motors = sangaboard /dev/ttyAMA0", "sangaboard:/dev/ttyAMA0"),
        (
            "motors = grbl:/dev/serial/by-id/usb-1a86_USB2.0-Serial-if00",
            "grbl:/dev/serial/by-id/usb-1a86_USB2.0-Serial-if00",
        ),
    ],
)
def test_the_motors_are_read_as_typed_in_each_format_and_survive_being_written(read, typed, meant, last_line):
    reading = read(f"{typed}\n{last_line}".encode())
    assert reading == read(format_settings(reading.settings)) == ParsedSettings(BoxSettings(motors=meant))
    assert Board.named(meant).path.startswith("/dev/")


def test_a_mistake_loses_no_other_line(read):
    assert read(b"country = ??\nlanguage = fr\n", FORMER).settings == replace(FORMER, language="fr")


def test_two_values_for_one_setting_are_a_mistake(read):
    assert "already given" in str(read(b"password = first-one\npassword = second-one").mistakes[0])


def test_an_open_clinic_network_is_never_joined(read):
    reading = read(b"clinic wifi name = Clinic\nclinic wifi address = 10.0.0.9\n")
    assert reading.settings == BoxSettings()
    assert "open network" in str(reading.mistakes[0])


def test_saved_as_ansi_only_a_setting_with_accents_is_a_mistake(read):
    reading = read(f"# Salle d'hématologie\n{TYPED}".encode("cp1252"), FORMER)
    assert reading.settings == replace(MEANT, name=FORMER.name)
    assert [mistake.startswith("Line 2: ") and "UTF-8" in mistake for mistake in map(str, reading.mistakes)] == [True]


def test_a_file_past_the_limit_changes_nothing(read):
    reading = read(TYPED.encode().ljust(LARGEST_BYTES + 1), FORMER)
    assert reading.settings == FORMER
    assert "large" in str(reading.mistakes[0])


PLAIN = st.characters(min_codepoint=32, max_codepoint=126)


@given(name=st.text(PLAIN, min_size=1, max_size=32), password=st.text(PLAIN, min_size=8, max_size=63))
def test_any_name_and_password_survive_being_written(name, password):
    settings = BoxSettings(name, password)
    assert parse_settings(format_settings(settings).decode("utf-8-sig"), FORMER) == ParsedSettings(settings)


@given(st.lists(st.tuples(st.sampled_from(["name", "password", "country", "time zone", ""]), st.text())))
def test_no_text_leaves_the_box_with_a_password_that_wpa2_would_refuse(lines):
    settings = parse_settings("\n".join(map("=".join, lines)), FORMER).settings.with_own_secrets()
    assert 8 <= len(settings.password.encode("ascii")) <= 63
    assert 1 <= len(settings.name.encode()) <= 32


@pytest.mark.parametrize("last_line", ["", "format = 1", "format = 2  # leave"])
def test_a_note_after_a_value_is_no_part_of_it(read, last_line):
    typed = (
        'name = Clínica 2 # by the door\npassword = "two # words" # on the label\ncountry = MZ#Mozambique\n'
        f"time zone = Africa/Maputo\t# CAT\nlanguage = pt # or en\nclinic wifi name = # none yet\n{last_line}"
    )
    assert read(typed.encode()) == ParsedSettings(MEANT)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        *((name, name) for name in ("Lab#2", "Lab #2", "Lab # 2", "Ward #B", "#1 Lab", "Lab #2 east")),
        *(("Lab #2 # upstairs", "Lab #2"), ("Lab 2 #upstairs", "Lab 2"), ('"Lab # two"', "Lab # two")),
    ],
)
def test_a_name_keeps_the_number_sign_that_is_its_own(read, typed, name):
    assert read(f"name = {typed}".encode()).settings.name == name


@pytest.mark.parametrize(
    ("typed", "in_format_1", "in_format_2"),
    [
        ("#pass#word#", "#pass#word#", "#pass#word#"),
        ("clinic #1 key", "clinic #1 key", "clinic #1 key"),
        ("long enough # a note", "long enough # a note", "long enough"),
        ("long enough   # a note", "long enough", "long enough"),
    ],
)
def test_a_password_that_the_first_release_wrote_stays_whole(read, typed, in_format_1, in_format_2):
    passwords = [read(f"password = {typed}\nformat = {number}".encode()).settings.password for number in (1, 2)]
    assert passwords == [in_format_1, in_format_2]


def test_a_name_that_the_first_release_wrote_stays_whole(read):
    assert read(b"name = Lab #north\nformat = 1").settings.name == "Lab #north"


def test_the_clinics_own_settings_are_read_as_typed_and_survive_being_written(read):
    typed = (
        "Clinic = Gulu HC #4  # north\nDHIS2 org unit = DiszpKrYNg8 # Gulu\n"
        "control slide = QC #1; positive; Pf + Pv; 1200 # old\ncontrol slide = 007; neg\n"
    )
    meant = BoxSettings(
        clinic="Gulu HC #4",
        dhis2=(("dhis2_org_unit", "DiszpKrYNg8"),),
        control_slides=(
            ControlSlide("QC #1", True, (Species.FALCIPARUM, Species.VIVAX), 1200),
            ControlSlide("007", False),
        ),
    )
    assert read(typed.encode()) == read(format_settings(meant)) == ParsedSettings(meant)
    assert "not a DHIS2 UID" in str(read(b"dhis2 org unit = GULU", meant).mistakes[0])
    assert read(b"dhis2 org unit = GULU\ncontrol slide = 8; maybe", meant).settings == meant
