"""The page as headless Chromium lays it out and prints it."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium or Chrome on PATH")

OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
# The page runs no script of its own, so one in a parent measures it, in a frame of the wanted width.
MEASURER = """<!DOCTYPE html><meta charset="utf-8"><pre id="result"></pre>
<script>
function measure(frame) {
  const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
  const box = element => element.getBoundingClientRect();
  result.textContent = JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    tags: [...new Set(all("*").map(element => element.localName))],
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
    statuses: all("article h3 .badge").map(badge => badge.classList[1]),
    deadLinks: all("a").filter(link => !page.querySelector(link.getAttribute("href"))).length,
    plots: all("article img").map(image => ({
      decoded: image.naturalWidth > 0,
      width: box(image).width,
      beside: box(image).left >= box(image.previousElementSibling).right,
    })),
  });
}
</script>
<iframe src="page.html" style="width:%dpx;height:800px;border:0" onload="measure(this)"></iframe>"""


def chromium(folder, *arguments):
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    flags = ["--headless", "--disable-gpu", "--no-first-run", f"--user-data-dir={folder / 'profile'}", *OFFLINE]
    run = subprocess.run([CHROMIUM, *flags, *as_root, *arguments], capture_output=True, timeout=120, check=True)
    return run.stdout.decode()


def measured(report, folder, width):
    report.to_html(folder / "page.html")
    (folder / "measurer.html").write_text(MEASURER % width, "utf-8")
    dom = chromium(folder, "--allow-file-access-from-files", "--dump-dom", (folder / "measurer.html").as_uri())
    return json.loads(html.unescape(re.search(r'<pre id="result">(.*?)</pre>', dom, re.DOTALL)[1]))


def test_on_a_desktop_each_finding_stands_beside_its_plot_worst_first(sleep, tmp_path):
    page = measured(sleep, tmp_path, 1200)
    assert page["statuses"] == sorted(page["statuses"], key=["problem", "caution", "negligible", "ok"].index)
    assert page["statuses"][0] == "problem" and len(page["plots"]) >= 10
    assert all(plot["decoded"] and plot["beside"] for plot in page["plots"])
    assert page["fetched"] == page["deadLinks"] == page["overflow"] == 0


def test_on_a_phone_plots_fill_the_width_and_labels_stay_text(odd, tmp_path):
    page = measured(odd, tmp_path, 360)
    assert page["overflow"] == 0 and page["plots"]
    assert all(plot["decoded"] and plot["width"] > 300 and not plot["beside"] for plot in page["plots"])
    assert not {"b", "i", "u", "s", "script"} & set(page["tags"])
    assert "<b>bold</b>" in page["text"] and "<script>" in page["text"] and "<i>y</i>" in page["title"]


def test_the_page_prints_on_a_few_sheets(quine, tmp_path):
    quine.to_html(tmp_path / "page.html")
    chromium(tmp_path, f"--print-to-pdf={tmp_path / 'page.pdf'}", (tmp_path / "page.html").as_uri())
    assert 3 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "page.pdf").read_bytes())) <= 6
