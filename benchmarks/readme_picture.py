"""Remake docs/demo.png, the summary of the demo's report. Needs Chromium on PATH."""

import io
import os
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import riskwise

PICTURE = Path(__file__).parent.parent / "docs" / "demo.png"
WIDTH = 1280

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    report = Path(folder, "demo.html")
    riskwise.demo(report=report)
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), chromium_sandbox=not is_root
    )
    page = browser.new_page(viewport={"width": WIDTH, "height": 1000})
    page.goto(report.as_uri())
    page.get_by_role("button", name="50%").click()
    methods = page.get_by_role("heading", name="Methods").first.bounding_box()
    screen = {"x": 0, "y": 0, "width": WIDTH, "height": methods["y"]}
    with Image.open(io.BytesIO(page.screenshot(clip=screen))) as image:
        image.quantize(256, Image.Quantize.FASTOCTREE).save(PICTURE, optimize=True)
