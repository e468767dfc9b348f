import pytest

from boxes import Programs, flashed_box
from smearbox.appliance.first_boot import PROBLEMS_FILE, set_up
from smearbox.appliance.provisioning.boot_file import FILE_NAME, format_settings, read_settings
from smearbox.appliance.provisioning.box_settings import BoxSettings
from smearbox.appliance.system import ProgramError
from smearbox.appliance.wifi import hostapd_configuration


def flash(root):
    layout = flashed_box(root)
    (layout.boot / FILE_NAME).write_bytes(format_settings(BoxSettings()))
    return layout


@pytest.fixture
def box(tmp_path):
    return flash(tmp_path)


def boot(layout):
    """Returns the settings on the card afterwards, and the programs that were run."""
    programs = Programs()
    set_up(layout, programs)
    return read_settings(layout.boot / FILE_NAME).settings, programs.calls


def test_two_copies_of_one_image_write_different_passwords_and_use_them(tmp_path):
    boxes = [flash(tmp_path / name) for name in "ab"]
    first, second = (boot(box)[0] for box in boxes)
    assert first.name != second.name and first.password != second.password
    assert boxes[0].hotspot_configuration.read_text() == hostapd_configuration(first)


def test_the_boot_partition_is_writable_only_while_there_is_something_to_write(box):
    settings, programs = boot(box)
    assert programs == [f"mount -o remount,{mode} {box.boot}" for mode in ("rw", "ro")]
    assert boot(box) == (settings, [])


@pytest.mark.parametrize(
    ("port", "match"), [("ttyACM0", 'KERNEL=="ttyACM0"'), ("serial/by-id/usb-Uno", 'SYMLINK=="serial/by-id/usb-Uno"')]
)
def test_the_daemon_is_given_the_named_port_and_none_until_one_is_named(box, port, match):
    boot(box)
    assert not box.motors_rule.exists() and not box.motors_option.exists()
    (box.boot / FILE_NAME).write_text(f"motors = grbl:/dev/{port}")
    settings, programs = boot(box)
    assert box.motors_rule.read_text() == f'SUBSYSTEM=="tty", {match}, GROUP="smearbox", MODE="0660"\n'
    assert box.motors_option.read_text() == f'MOTORS="--motors {settings.motors}"\n'
    assert programs[-1].startswith("udevadm trigger")


def test_only_root_can_read_a_password(box):
    (box.boot / FILE_NAME).write_text(
        "password = box-secret\nclinic wifi name = C\nclinic wifi password = clinic-secret"
    )
    boot(box)
    assert b"-secret" not in box.public_settings.read_bytes()
    for private in (box.hotspot_configuration, box.clinic_wifi_configuration, box.good_settings.parent):
        assert not private.stat().st_mode & 0o077


def test_a_mistake_is_explained_beside_the_file_until_it_is_corrected(box):
    before = boot(box)[0]
    mistaken = f"name = {before.name}\npassword = short\n"
    (box.boot / FILE_NAME).write_text(mistaken)
    boot(box)
    explanation = (box.boot / PROBLEMS_FILE).read_text("utf-8-sig")
    assert "Line 2: password: a Wi-Fi password has 8 to 63" in explanation
    assert f"password: {before.password}" in explanation
    assert box.hotspot_configuration.read_text() == hostapd_configuration(before)
    assert (box.boot / FILE_NAME).read_text() == mistaken

    (box.boot / FILE_NAME).write_text("password = long enough now\n")
    assert boot(box)[0] == BoxSettings(before.name, "long enough now")
    assert not (box.boot / PROBLEMS_FILE).exists()


def test_a_password_made_beside_a_mistake_stays_the_same_from_boot_to_boot(box):
    (box.boot / FILE_NAME).write_text("password =\ncountry = nowhere\n")
    boot(box)
    first = box.hotspot_configuration.read_text()
    assert boot(box)[1] == []
    assert box.hotspot_configuration.read_text() == first


def test_a_deleted_file_is_written_again_and_an_emptied_password_is_made_anew(box):
    before = boot(box)[0]
    (box.boot / FILE_NAME).unlink()
    assert boot(box)[0] == before
    (box.boot / FILE_NAME).write_text("password =\n")
    assert boot(box)[0].password not in ("", before.password)


def test_a_file_with_windows_hidden_second_extension_is_pointed_out(box):
    (box.boot / "smearbox.txt.txt").write_text("password = never read\n")
    boot(box)
    assert "smearbox.txt.txt is not read" in (box.boot / PROBLEMS_FILE).read_text("utf-8-sig")


def test_the_hotspot_is_closed_even_when_nothing_can_be_written(box):
    def failing(*command, stdin=""):
        raise ProgramError("the card is read-only")

    set_up(box, failing)
    assert {"wpa=2", "rsn_pairwise=CCMP"} <= set(box.hotspot_configuration.read_text().splitlines())
