"""The HTML report, in a real browser, and `pytest --gqt-report`."""

import html
import json
import os
import re
import subprocess

import pytest

from support.repositories import CASE, SNAPSHOT, program, query_case

NASTY = "</script><script>window.hacked = 1</script><img src=x onerror=window.hacked=1>"
UNION = f"""\
SELECT note FROM orders WHERE day = 1 AND note <> '{NASTY}'
UNION ALL SELECT * FROM (SELECT name FROM customers ORDER BY name LIMIT 5)"""
PROBE = """
const all = selector => [...document.querySelectorAll(selector)];
const seen = selector => all(selector).filter(e => e.checkVisibility()).map(e => e.textContent);
const filtered = (id, value) => {
  const field = document.getElementById(id);
  const set = to => { field.value = to; field.dispatchEvent(new Event("input", {bubbles: 1})); };
  set(value);
  const found = {names: seen(".name"), groups: seen(".group h2").length};
  set("");
  return found;
};
const colour = name => getComputedStyle(document.body)[name].match(/\\d+/)[0] | 0;
const [left, right] = all(".tree").slice(0, 2).map(e => e.getBoundingClientRect());
const facts = {
  hacked: Boolean(window.hacked) || all("img").length > 0,
  fetched: performance.getEntriesByType("resource").length,
  query: seen("pre")[0],
  old: seen(".tree.old .marked"), new: seen(".tree.new .marked"),
  sideBySide: left.top === right.top && left.right <= right.left,
  folded: seen(".tree .node").filter(text => text.includes("customers")).length,
  unfolded: (all(".fold summary").forEach(e => e.click()), seen(".tree .node")
    .filter(text => text.includes("customers")).length),
  kind: filtered("kind", "loosened"), engine: filtered("engine", "duckdb"),
  name: filtered("name", "UNION"), page: colour("backgroundColor"), ink: colour("color"),
};
document.body.textContent = JSON.stringify(facts);
"""


def in_browser(page, folder, dark):
    browser = program("chromium", "chromium-browser", "google-chrome")
    path = folder / "page.html"
    path.write_text(page.replace("</body>", f"<script>{PROBE}</script></body>"))
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={folder / 'profile'}",
        f"--blink-settings=preferredColorScheme={0 if dark else 1}",
        "--window-size=1100,800",
    ]
    command = [browser, *flags, "--dump-dom", path.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search(r"(?s)<body>(.*)</body>", dom)[1]))


@pytest.mark.parametrize("dark", [False, True])
def test_the_page_in_a_browser(repo, tmp_path, dark):
    repo.write("cases/a_union.gqt", query_case(UNION))
    repo.rebase()
    repo.drop_index()
    repo.edit(CASE, "no full scan\n", "")
    repo.record()
    repo.write("snapshots/b.duckdb.json", repo.read(SNAPSHOT).replace("sqlite", "duckdb"))
    page = repo.diff("html")
    assert not re.search(r"https?:|<link|url\(|@import", page)
    facts = in_browser(page, tmp_path, dark)
    assert (facts["hacked"], facts["fetched"], facts["query"]) == (False, 0, UNION)
    assert facts["old"] == ["Scan orders  index_probe day using by_day"] * 2
    assert facts["new"] == ["Scan orders  sequential"] * 2
    assert facts["sideBySide"]
    assert (facts["folded"], facts["unfolded"]) == (0, 2)
    assert facts["kind"] == {"names": [f"{CASE}::of_customer"], "groups": 1}
    assert [name[-9:] for name in facts["engine"]["names"]] == ["on duckdb"] * 2
    assert facts["name"]["names"] == ["cases/a_union.gqt::q on sqlite"]
    assert (facts["page"] < 60, facts["ink"] > 200) == (dark, dark)


def test_a_plan_thousands_deep_is_cut_and_says_so(repo):
    chain = '{"node": "Filter", "inputs": [' * 2000 + '{"node": "Values"}' + "]}" * 2000
    entry = f'{{"q": {{"query": "x", "physical_plan": {chain}}}}}'
    repo.write("snapshots/a.x.json", f'{{"format": 1, "engine": "x", "queries": {entry}}}')
    assert "1601 more nodes are in the snapshot" in repo.diff("html")


def test_a_failing_run_gives_the_same_report_serial_and_under_xdist(repo):
    repo.write("cases/orphan.gqt", query_case("SELECT 1"))
    repo.rebase()
    repo.drop_index()
    claim = "SELECT * FROM orders\n--- expect plan\nno full scan"
    repo.move("cases/orphan.gqt", "cases/claim.gqt")
    repo.write("cases/claim.gqt", query_case(claim))
    repo.write("test_other.py", "def test_other():\n    assert 1 + 1 == 3\n")
    for arguments in (["--gqt-report=out/1.html"], ["--gqt-report=out/2.html", "-n2"]):
        assert repo.pytest(*arguments).says("report: out/").code == 1
    page = repo.read("out/1.html")
    assert page == repo.read("out/2.html")
    assert "3 checks failed; 1 plan changed" in page
    for text in ("claim failed on sqlite", "orphaned snapshot", "(1 + 1) == 3", "node marked"):
        assert text in page


def test_the_report_is_never_stale_and_never_green_for_a_red_run(repo):
    repo.write("r.html", "old")
    repo.pytest("--gqt-report=r.html").passed()
    assert "no plan or claim changed" in repo.read("r.html")
    repo.pytest("--gqt-report=r.html", "-k", "nothing").failed()
    assert "pytest ended with status 5" in repo.read("r.html")
    repo.pytest("--gqt-report=r.html/x").failed("cannot write the file")
