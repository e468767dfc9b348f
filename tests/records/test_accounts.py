import pytest
from click.testing import CliRunner

from smearbox.cli import main
from smearbox.records.accounts import AccountError, Accounts
from smearbox.records.audit import latest_events


def test_a_new_box_has_no_account_and_a_pin_is_not_stored(database):
    accounts = Accounts(database)
    assert accounts.readers() == []
    accounts.appoint("Ama", "25803691")
    assert accounts.pin_is_right("Ama", "25803691")
    assert not accounts.pin_is_right("Ama", "25803692")
    assert not any(b"25803691" in path.read_bytes() for path in database.path.parent.iterdir())


@pytest.mark.parametrize("pin", ["", "258", "abcd", "0000", "1234", "7890", "654321", "2" * 13, "٢٥٨٠"])
def test_a_weak_pin_is_refused(database, pin):
    with pytest.raises(AccountError):
        Accounts(database).add("Ama", pin)


def test_names_that_differ_only_in_case_or_spacing_are_one_reader(database):
    accounts = Accounts(database)
    accounts.add("Zoé  Koné", "2580")
    with pytest.raises(AccountError, match="Another reader"):
        accounts.add(" ZOE\u0301 KONÉ", "2580")


def test_the_last_administrator_stays_one(database):
    accounts = Accounts(database)
    accounts.appoint("Ama", "2580")
    with pytest.raises(AccountError, match="needs one administrator"):
        accounts.set_rights("Ama", administrator=True, active=False)
    assert accounts.has_administrator()


def test_the_console_recovers_a_closed_account(database):
    accounts = Accounts(database)
    accounts.appoint("Ama", "2580")
    accounts.add("Kofi", "2580")
    accounts.set_rights("Kofi", administrator=False, active=False)

    call = ["administrator", "kofi", "--data-dir", str(database.path.parent)]
    assert "first that anyone tries" in CliRunner().invoke(main, [*call, "--pin", "1234"]).output
    assert CliRunner().invoke(main, call, input="3691\n3691\n").exit_code == 0
    assert accounts.find("Kofi").administrator
    assert accounts.pin_is_right("Kofi", "3691")
    assert latest_events(database, limit=1)[0].action == "Made administrator at the console"
