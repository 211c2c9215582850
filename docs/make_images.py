"""Draws docs/images from the manual's own examples: `python docs/make_images.py [gallery] [tutorial] ... [report]`.

The screenshot of the report needs Chromium.
"""

import contextlib
import io
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).resolve().parent
DPI = 100


def run_examples(page):
    names = {}
    with contextlib.redirect_stdout(io.StringIO()):
        for code in re.findall(r"^```python\n(.*?)^```", (DOCS / f"{page}.md").read_text("utf-8"), re.M | re.S):
            exec(code, names)
    return names


def store(png, name):
    """A palette makes the file about a third of the size."""
    image = Image.open(png).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    image.save(DOCS / "images" / f"{name}.png", optimize=True)


def draw(figure, name):
    figure.savefig("figure.png", dpi=DPI)
    store("figure.png", name)


def gallery():
    for check, report in run_examples("gallery")["reports"].items():
        draw(report.plot(check), check)


def tutorial():
    draw(run_examples("tutorial")["figure"], "tutorial")


def residuals():
    draw(run_examples("residuals")["figure"], "grouped")


def report():
    model = ["salamanders", "count ~ spp + mined + (1 | site)", "--family", "poisson"]
    check = [sys.executable, "-m", "lackfit", "check", *model, "--html", "report.html"]
    browser = ["chromium", "--headless", "--no-sandbox", "--hide-scrollbars", "--window-size=1200,1000"]
    for command in (check, [*browser, "--screenshot=page.png", Path("report.html").resolve().as_uri()]):
        subprocess.run(command, check=True, capture_output=True)
    store("page.png", "report")


if __name__ == "__main__":
    makers = {maker.__name__: maker for maker in (gallery, tutorial, residuals, report)}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in sys.argv[1:] or makers:
            makers[name]()
