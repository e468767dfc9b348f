"""Months of work in one run, and phones that stop listening."""

import socket
import statistics
import time
from contextlib import ExitStack
from pathlib import Path

from tqdm import trange

from stress_daemon import Rig, Running, running
from stress_phone import Phone, appoint_reader, phone_of, require

# The database's pool, and the connections of phones that have only just left.
_SLACK_FILES = 12
_SLACK_MB = 10
_STALLED, _ASKED_BY_EACH = 20, 10
_BLOCKED_S = 2.0


def soak(folder: Path, fields: int, *, per_slide: int = 100) -> str:
    rig = Rig(folder, demo=False)
    rig.draw_film(per_slide + 20)
    appoint_reader(rig)
    samples = []
    with running(rig) as daemon, phone_of(daemon) as phone:
        phone.sign_in()
        for _ in trange(fields // per_slide, desc="Soaking", leave=False, disable=None):
            slide = phone.start()
            for _ in range(per_slide):
                phone.count(slide)
            _visit(daemon, slide["id"])
            phone.post(
                f"/examinations/{slide['serial']}/results",
                outcome="negative",
                method="eye",
                despite=["suspects-undecided"],
            )
            phone.get(f"/reports/{slide['serial']}.pdf")
            samples.append((daemon.status("VmRSS") // 1000, daemon.status("Threads"), daemon.open_files()))

    quarter, figures = len(samples) // 4, []
    slacks = {"MB": _SLACK_MB, "threads": 0, "open files": _SLACK_FILES}
    for (name, slack), series in zip(slacks.items(), zip(*samples, strict=True), strict=True):
        early, late = statistics.median_high(series[quarter : 2 * quarter]), statistics.median_high(series[-quarter:])
        figures.append(f"{early} to {late} {name}")
        require(late <= early + slack, f"it grew from {figures[-1]}")
    return f"From the second quarter to the last: {', '.join(figures)}"


def _visit(daemon: Running, slide_id: int) -> None:
    """Another phone signs in, looks at everything, and walks off in the middle of a request."""
    with phone_of(daemon) as phone:
        phone.sign_in()
        for path in (
            "/",
            "/api/live.jpg",
            f"/api/slides/{slide_id}/map.png",
            f"/slides/{slide_id}/review",
            "/register",
        ):
            phone.get(path)
        for suspect in phone.json(f"/api/slides/{slide_id}/suspects")["best"][:4]:
            phone.get(suspect["crop"])
            phone.post("/decisions", suspects=[suspect["id"]], verdict="rejected")
        phone.connection.request("GET", f"/api/bench?after={phone.json('/api/bench')['revision']}", None, phone.headers)


def stalled_views(folder: Path) -> str:
    alone_s, crowded_s = answers_s(folder)
    figures = f"The slowest press or page took {crowded_s * 1000:.0f} ms, and {alone_s * 1000:.0f} ms without them"
    require(crowded_s < _BLOCKED_S, figures)
    return figures


def answers_s(folder: Path) -> tuple[float, float]:
    """Require that presses and pages are answered, and return the slowest without the stalled phones and with them."""
    rig = Rig(folder, size=(640, 480))
    rig.draw_film(24)
    with running(rig, forked=True) as daemon, phone_of(daemon) as phone, ExitStack() as views:
        slide = phone.start()
        _slowest_s(phone, slide, 1)
        alone_s = _slowest_s(phone, slide, 5)
        state = f"/api/bench?after={phone.json('/api/bench')['revision']}"
        for number in range(2 * _STALLED):
            view = views.enter_context(socket.socket())
            view.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            view.connect(("127.0.0.1", daemon.port))
            # Each phone waits for the state, and leaves several pictures unread.
            path, times = ("/api/live.jpg", _ASKED_BY_EACH) if number % 2 else (state, 1)
            view.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() * times)
        crowded_s = _slowest_s(phone, slide, 10)
    return alone_s, crowded_s


def _slowest_s(phone: Phone, slide: dict[str, int], times: int) -> float:
    taken_s = []
    for method, path in [("POST", f"/api/slides/{slide['id']}/press"), ("GET", "/")] * times:
        started_s = time.monotonic()
        require(phone.ask(method, path)[0] == 200, f"{path} failed")
        taken_s.append(time.monotonic() - started_s)
    return max(taken_s)
