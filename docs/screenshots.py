"""Take the manual's screenshots again, from the demo in Chromium: python docs/screenshots.py"""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

IMAGES = Path(__file__).with_name("images")
PHONE = {"viewport": {"width": 360, "height": 720}, "device_scale_factor": 2, "is_mobile": True, "has_touch": True}


def shoot(page: Page, name: str) -> None:
    page.wait_for_timeout(1200)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(IMAGES / f"{name}.png", optimize=True)


def tap(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).first.tap()


def count_until_enough(page: Page, url: str) -> None:
    slide = page.request.get(f"{url}api/bench").json()["slide"]
    while not slide["enough"]:
        slide = page.request.post(f"{url}api/slides/{slide['id']}/press").json()["slide"]


def walk(page: Page, url: str) -> None:
    page.goto(url)
    page.get_by_label("Age in years").fill("4")
    page.get_by_label("Female").check()
    shoot(page, "start")
    tap(page, "Start thick film")
    for _ in range(12):
        tap(page, "Count field")
        page.wait_for_timeout(400)
    shoot(page, "phone")
    tap(page, "Sweep")
    page.wait_for_timeout(9000)
    shoot(page, "sweep")
    tap(page, "Park")
    page.get_by_role("link", name="DEMO-1").tap()
    tap(page, "Resume")
    shoot(page, "identify")
    tap(page, "This slide is on the stage")
    expect(page.get_by_role("button", name="Count field")).to_be_visible()
    count_until_enough(page, url)
    tap(page, "Review now")
    for card in range(3):
        page.get_by_role("button", name="Yes", exact=True).nth(card).tap()
    shoot(page, "review")
    page.locator(".crop").first.tap()
    shoot(page, "field")
    count_until_enough(page, url)
    page.goto(url)
    tap(page, "Review now")
    tap(page, "The rest: yes")
    page.get_by_label("P. falciparum").check()
    page.evaluate("scrollTo(0, 0)")
    shoot(page, "sign")
    tap(page, "Sign as Demo")
    shoot(page, "result")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        command = [sys.executable, "-m", "smearbox", "serve", "--demo", "--port", "0", "--data-dir", folder]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as demo:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                walk(browser.new_page(**PHONE), demo.stdout.readline().split()[-1])
            finally:
                demo.terminate()


if __name__ == "__main__":
    main()
