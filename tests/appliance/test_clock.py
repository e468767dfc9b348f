from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from boxes import flashed_box
from smearbox.appliance.clock import BoxClock

PHONE = datetime(2026, 3, 9, 8, 30, tzinfo=timezone(timedelta(hours=3)))


class Pi:
    def __init__(self, root):
        self.layout = flashed_box(root)
        self.cut_power()

    def cut_power(self):
        self.layout.clock_mark.unlink(missing_ok=True)
        self.wall_s, self.uptime_s = 1e9, 20.0

    def wait(self, seconds):
        self.wall_s += seconds
        self.uptime_s += seconds

    def start_daemon(self, zone=None):
        def helper(action, argument):
            self.wall_s = float(argument)

        return BoxClock(self.layout, helper, zone=zone, wall_s=lambda: self.wall_s, uptime_s=lambda: self.uptime_s)


@pytest.fixture
def pi(tmp_path):
    return Pi(tmp_path)


def test_a_phones_time_outlasts_a_restart_of_the_daemon_and_not_a_power_cut(pi):
    assert not pi.start_daemon().trusted
    pi.start_daemon().set(PHONE)
    pi.wait(3600)
    clock = pi.start_daemon()
    assert (clock.trusted, clock.now().isoformat()) == (True, "2026-03-09T09:30:00+03:00")
    pi.cut_power()
    assert not pi.start_daemon().trusted


@pytest.mark.parametrize("jump_s", [-3600, 120])
def test_a_clock_that_jumps_is_no_longer_trusted(pi, jump_s):
    clock = pi.start_daemon()
    clock.set(PHONE)
    pi.wall_s += jump_s
    assert not clock.trusted


def test_the_boxs_own_time_zone_outranks_the_phones(pi):
    clock = pi.start_daemon(ZoneInfo("Africa/Maputo"))
    clock.set(PHONE.astimezone(UTC))
    assert clock.now().isoformat() == "2026-03-09T07:30:00+02:00"


@pytest.mark.parametrize(("days", "expected"), [(-0.001, True), (3, True), (-1, False), (365, False)])
def test_only_a_date_that_follows_on_from_the_last_is_expected(pi, days, expected):
    assert not pi.start_daemon().expects(PHONE)
    pi.start_daemon().set(PHONE)
    pi.cut_power()
    assert pi.start_daemon().expects(PHONE + timedelta(days=days)) is expected
