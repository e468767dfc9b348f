"""Use the pages in Chromium, as a thumb would."""

import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect

# A loaded machine may be slow. Nothing here waits unless it has to.
expect.set_options(timeout=60_000)


def tap(phone, name):
    """The first button or link with these very words."""
    phone.get_by_role("button", name=name, exact=True).or_(phone.get_by_role("link", name=name, exact=True)).first.tap()


def sees(phone, text):
    expect(phone.get_by_text(text).filter(visible=True).first).to_be_visible()


def figure(phone, name):
    """One of the bench's numbers or sentences."""
    return phone.locator(f"[data-text={name}]")


def press(phone):
    """Tap the big button, and wait for the box's answer."""
    with phone.expect_response("**/press"):
        tap(phone, "Count field")


def judge(phone, verdict):
    """Enlarge the screen's first undecided suspect, and give it a verdict."""
    phone.locator(".screen:visible [data-verdict=''] .tile").first.tap()
    with phone.expect_response("**/decisions"):
        tap(phone, verdict)
    expect(phone.locator("dialog[open]")).to_have_count(0)


def decide_screens(phone, shortcut):
    """Tap the same shortcut on every screen of a review, and give their number."""
    expect(phone.locator(".screen:visible")).to_have_count(1)
    screens = phone.locator(".screen").count()
    for _ in range(screens):
        with phone.expect_response("**/decisions"):
            tap(phone, shortcut)
    phone.wait_for_url(lambda url: "/review" not in url)
    return screens


@contextmanager
def just_arrived(phone):
    """The pages that load inside stay in their first moment, however slow this computer is."""
    session = phone.context.new_cdp_session(phone)
    session.send("Animation.enable")
    session.send("Animation.setPlaybackRate", {"playbackRate": 0})
    yield
    session.send("Animation.setPlaybackRate", {"playbackRate": 1})


def download(phone, name):
    with phone.expect_download() as saving:
        tap(phone, name)
    return saving.value.path().read_bytes()


def smearbox(*arguments):
    return [sys.executable, "-m", "smearbox", *map(str, arguments)]


@contextmanager
def serving(*arguments):
    """The real command, until its power is cut. Yields its address."""
    command = smearbox("serve", "--port", 0, *arguments)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as daemon:
        try:
            yield daemon.stdout.readline().split()[-1]
        finally:
            daemon.kill()
