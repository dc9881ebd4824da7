"""Opening a page in a real Chromium."""

import html
import json
import os
import re
import subprocess

from support.repositories import program

_PRELUDE = """
const all = selector => [...document.querySelectorAll(selector)];
const seen = selector => all(selector).filter(e => e.checkVisibility());
const texts = selector => seen(selector).map(e => e.textContent.trim());
const pause = () => new Promise(done => setTimeout(done, 50));
const openAll = async selector => { all(selector).forEach(e => e.open = true); await pause(); };
const set = (selector, value) => {
  const field = document.querySelector(selector);
  if (value === undefined) return field.click();
  field.value = value;
  field.dispatchEvent(new Event("input", {bubbles: true}));
};
"""


def chromium(page, *flags, dark=False, size=(1200, 800), address=""):
    """What it prints, given the path of a page."""
    command = [
        program("chromium", "chromium-browser", "google-chrome"),
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--hide-scrollbars"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={page.parent / 'profile'}",
        f"--blink-settings=preferredColorScheme={0 if dark else 1}",
        "--window-size={},{}".format(*size),
        *flags,
        page.as_uri() + address,
    ]
    return subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout


def probed(text, folder, probe, *, waits=True, **how):
    """What `probe`, the body of an async function, returns in the page with this text."""
    show = "facts => document.body.textContent = JSON.stringify(facts)"
    script = f"{_PRELUDE}(async () => {{{probe}}})().catch(String).then({show});"
    page = folder / "page.html"
    page.write_text(text.replace("</body>", f"<script>{script}</script></body>"))
    flags = ["--virtual-time-budget=20000"] * waits
    dom = chromium(page, "--dump-dom", *flags, **how)
    return json.loads(html.unescape(re.search(r"(?s)<body>(.*)</body>", dom)[1]))
