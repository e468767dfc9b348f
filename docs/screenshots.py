"""Take the manual's screenshots again, from the demo in Chromium: python docs/screenshots.py"""

import io
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

IMAGES = Path(__file__).with_name("images")
PHONE = {"viewport": {"width": 360, "height": 700}, "device_scale_factor": 2, "is_mobile": True, "has_touch": True}


def shoot(page: Page, name: str) -> None:
    page.wait_for_timeout(2500)
    picture = Image.open(io.BytesIO(page.screenshot(animations="disabled"))).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(IMAGES / f"{name}.png", optimize=True)


def tap(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).first.tap()


def count(page: Page, url: str, most: int = 500) -> dict:
    """Press until the first slide has enough film."""
    slide = page.request.get(f"{url}api/slides/1").json()
    while most and not slide["enough"]:
        slide, most = page.request.post(f"{url}api/slides/1/press").json()["slide"], most - 1
    return slide


def read_a_positive(page: Page, url: str) -> None:
    page.goto(url)
    page.get_by_label("Age in years").fill("4")
    page.get_by_label("Female").check()
    shoot(page, "start")
    tap(page, "Start thick film")
    expect(page.get_by_role("button", name="Count field")).to_be_visible()
    count(page, url, most=15)
    tap(page, "Review")
    for _ in range(3):
        page.locator(".screen:visible [data-verdict=''] .tile").first.tap()
        with page.expect_response("**/decisions"):
            tap(page, "Yes")
    shoot(page, "review")
    page.locator(".tile").first.tap()
    tap(page, "Field and stage")
    shoot(page, "field")
    page.goto(url)
    count(page, url, most=1)
    shoot(page, "phone")
    tap(page, "Park")
    page.get_by_role("link", name="DEMO-1").tap()
    tap(page, "Resume")
    shoot(page, "identify")
    tap(page, "This slide is on the stage")
    expect(page.get_by_role("button", name="Count field")).to_be_visible()
    while count(page, url)["advice"]["step"] == "review-sample":
        page.goto(f"{url}slides/1/next")
        for _ in range(page.locator(".screen").count()):
            with page.expect_response("**/decisions"):
                tap(page, "The rest: yes")
        page.wait_for_url(lambda address: "/review" not in address)
    page.get_by_label("P. falciparum").check()
    page.evaluate("scrollTo(0, 0)")
    shoot(page, "sign")
    tap(page, "Sign as Demo")
    shoot(page, "result")


def sweep(page: Page, url: str) -> None:
    tap(page, "Next slide")
    tap(page, "Start thick film")
    tap(page, "Sweep")
    expect(page.locator("[data-text=standard_fields]")).to_have_text(re.compile(r"^[5-9]"), timeout=300_000)
    page.evaluate("scrollTo(0, 0)")
    shoot(page, "sweep")
    tap(page, "Stop")
    page.goto(f"{url}register")
    shoot(page, "register")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        command = [sys.executable, "-m", "smearbox", "serve", "--demo", "--port", "0", "--data-dir", folder]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as demo:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page, url = browser.new_page(**PHONE), demo.stdout.readline().split()[-1]
                read_a_positive(page, url)
                sweep(page, url)
            finally:
                demo.terminate()


if __name__ == "__main__":
    main()
