"""The rules of signing in that depend on time, on a clock that the test moves."""

import math
from contextlib import closing

import pytest

from smearbox.records.accounts import Reader
from smearbox.records.database import Database
from smearbox.station.office.button_proofs import CLAIM_S, ButtonProofs, ClaimError
from smearbox.station.office.sessions import IDLE_S, LONGEST_COUNT_S, PinCheck, Sessions, TooSoonError, wait_s
from staff import add_account


class Workday:
    def __init__(self):
        self.now_s, self.counted_s, self.presses = 0.0, -math.inf, 0
        self.sessions = Sessions(self.elapsed_s, self.idle_s)
        self.claims = ButtonProofs(self.elapsed_s, lambda: self.presses, self.idle_s)
        self.token = self.sessions.start(Reader("Ama"))

    def elapsed_s(self):
        return self.now_s

    def idle_s(self):
        return self.now_s - self.counted_s

    def signed_in_at(self, now_s, *, counting=False, active=False):
        self.now_s = now_s
        self.counted_s = now_s if counting else self.counted_s
        return self.sessions.reader_of(self.token, active=active) is not None


def test_an_idle_reader_is_signed_out_and_a_busy_one_is_not():
    day = Workday()
    assert day.signed_in_at(IDLE_S - 1, active=True)
    assert day.signed_in_at(2 * IDLE_S - 2)
    assert not day.signed_in_at(2 * IDLE_S)


def test_counting_keeps_a_reader_signed_in_though_the_phone_sleeps():
    day = Workday()
    assert day.signed_in_at(3 * IDLE_S, counting=True)
    assert day.signed_in_at(4 * IDLE_S - 1)
    assert not day.signed_in_at(4 * IDLE_S + 1)


def test_another_readers_counting_neither_revives_a_session_nor_keeps_it_all_day():
    day = Workday()
    day.now_s = IDLE_S + 1
    day.sessions.reader_of("somebody else's", active=True)
    assert not day.signed_in_at(IDLE_S + 2, counting=True)
    assert not Workday().signed_in_at(LONGEST_COUNT_S + 1, counting=True)


def test_a_claim_lapses_and_makes_way_for_the_next():
    day = Workday()
    key = day.claims.make("Ama", "2580")
    day.now_s, day.presses = CLAIM_S + 1, 5
    with pytest.raises(ClaimError, match="not pressed in time"):
        day.claims.redeem(key)
    assert day.claims.redeem(day.claims.make("Kofi", "2580")) is None


def test_half_of_the_four_digit_pins_take_seven_weeks_to_try():
    assert sum(map(wait_s, range(5000))) > 7 * 7 * 86400


def test_a_restart_buys_no_more_guesses_and_the_right_pin_clears_the_count(tmp_path):
    day = Workday()
    with closing(Database(tmp_path)) as database:
        add_account(database, "Ama")
        check = PinCheck(database, day.elapsed_s)
        assert [check("Ama", "9753") for _ in range(3)] == [None] * 3

        restarted = PinCheck(database, day.elapsed_s)
        with pytest.raises(TooSoonError):
            restarted("Ama", "2580")
        day.now_s += wait_s(3)
        assert restarted("Ama", "2580").name == "Ama"
        assert restarted("Ama", "2580").wrong_pins == 0
