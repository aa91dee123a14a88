"""Saves a picture of the top of a report: `python docs/picture.py REPORT PICTURE`."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

report, picture = map(Path, sys.argv[1:])
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-lcd-text"])
    page = browser.new_page(viewport={"width": 1060, "height": 600})
    page.goto(report.resolve().as_uri())
    bottom = page.locator("#predictions .pair").evaluate("plots => plots.getBoundingClientRect().bottom")
    page.screenshot(path=picture, full_page=True, clip={"x": 0, "y": 0, "width": 1060, "height": bottom + 8})
