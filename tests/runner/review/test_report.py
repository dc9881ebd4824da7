"""The HTML report, in a real browser, and `pytest --gqt-report`."""

import json
import re

import pytest

from support.browser import probed
from support.repositories import CASE, CLAIM, SNAPSHOT, query_case

NASTY = "</noscript></script><script>window.hacked = 1</script><img src=x onerror=window.hacked=1>"
UNION = f"""\
SELECT note FROM orders WHERE day = 1 AND note <> '{NASTY}' AND note <> '##[error] and
::error::x' UNION ALL SELECT * FROM (SELECT name FROM customers ORDER BY name LIMIT 5)"""


def scan(name, **fields):
    return {"node": "Scan", "table": name, "binding": name, "access": "sequential", **fields}


def joins(names):
    tree = scan(names[0])
    for name in names[1:]:
        tree = {"node": "HashJoin", "inputs": [tree, scan(name)]}
    return tree


def page_of(repo, old, new, name="a"):
    """The report between two snapshots with these entries."""
    for entries in (old, new):
        queries = {key: {"query": "x"} | entry for key, entry in entries.items()}
        document = {"format": 2, "engine": "e", "queries": queries}
        repo.write(f"snapshots/{name}.e.json", json.dumps(document))
        if entries is old:
            repo.commit()
            repo.git("branch", "-f", "main")
    return repo.diff("html")


@pytest.fixture
def lost_index(repo):
    """Two plans lose an index on sqlite, a case loses many claims, and duckdb has new plans."""
    repo.write("cases/a_union.gqt", query_case(UNION))
    claims = "".join(f"rows scanned <= {n}\n" for n in range(40))
    repo.rebase()
    repo.edit(CASE, CLAIM, claims + CLAIM)
    repo.commit()
    repo.git("branch", "-f", "main")
    repo.drop_index()
    repo.edit(CASE, claims, "")
    repo.record()
    repo.write("snapshots/b.duckdb.json", repo.read(SNAPSHOT).replace("sqlite", "duckdb"))
    return repo.diff("html")


@pytest.mark.parametrize("dark", [False, True])
def test_a_lost_index_comes_first_in_the_colour_of_harm(lost_index, tmp_path, dark):
    assert not re.search(r"https?:|<link|url\(|@import|##\[|\n::", lost_index)
    probe = """
    const rgb = (e, name, part) => getComputedStyle(e, part)[name].match(/\\d+/g).map(Number);
    const [left, right] = all(".tree").map(e => e.getBoundingClientRect());
    const marked = all(".new .changed")[0];
    const top = {
      verdict: texts("h1"), badges: texts(".badge").slice(0, 3),
      onScreen: marked.getBoundingClientRect().bottom < innerHeight,
      sideBySide: left.top === right.top && left.right <= right.left,
      marked: texts(".changed .label"), differs: texts(".changed ins"),
      sign: getComputedStyle(marked, "::before").content, colour: rgb(marked, "color", "::before"),
      page: rgb(document.body, "backgroundColor")[0], ink: rgb(document.body, "color")[0],
    };
    await openAll(".change"); await openAll(".sql");
    return {...top, query: texts(".sql pre")[0], hacked: !!window.hacked || all("img").length,
      fetched: performance.getEntriesByType("resource").length};
    """
    facts = probed(lost_index, tmp_path, probe, dark=dark)
    assert facts["verdict"] == ["2 changes are worse"]
    assert facts["badges"] == ["worse", "worse", "unknown"]
    assert (facts["onScreen"], facts["sideBySide"]) == (True, True)
    assert facts["marked"] == [
        "Scan orders  index_probe day using by_day",
        "Scan orders  sequential",
    ]
    assert (facts["differs"], facts["sign"]) == (["sequential"], '"~"')
    assert facts["colour"][0] > 1.5 * facts["colour"][1]
    assert (facts["page"] < 60, facts["ink"] > 200) == (dark, dark)
    assert (facts["hacked"], facts["fetched"], facts["query"]) == (0, 0, UNION)


def test_filters_live_in_the_address_and_can_be_cleared(lost_index, tmp_path):
    probe = """
    const state = () => [location.hash, seen(".change").length, texts("fieldset label").join(),
      texts("#shown")[0], document.getElementById("search").value];
    const steps = [state()];
    set("#engine", "duckdb"); steps.push(state());
    set("#clear"); steps.push(state());
    set("#search", "custom"); set("#search", "CUSTOMERS"); steps.push(state());
    set("#search", "by_day"); set("[value=worse]"); steps.push(state());
    const back = new Promise(done => addEventListener("popstate", done));
    history.back(); await back; steps.push(state());
    return steps;
    """
    every = "all 44,worse 2,unknown 40,neutral 2"
    lost = "all 2,worse 2,unknown 0,neutral 0"
    assert probed(lost_index, tmp_path, probe, address="#direction=worse") == [
        ["#direction=worse", 2, every, "2 of 44 shown", ""],
        [
            "#direction=worse&engine=duckdb",
            0,
            "all 42,worse 0,unknown 40,neutral 2",
            "0 of 44 shown",
            "",
        ],
        ["", 44, every, "", ""],
        ["#search=CUSTOMERS", 1, "all 1,worse 1,unknown 0,neutral 0", "1 of 44 shown", "CUSTOMERS"],
        ["#direction=worse&search=by_day", 2, lost, "2 of 44 shown", "by_day"],
        ["#search=by_day", 2, lost, "2 of 44 shown", "by_day"],
    ]


def test_a_link_opens_its_change(lost_index, tmp_path):
    link = re.findall(r'<a href="(#c-\w+)"', lost_index)[-1]
    probe = """
    const {top} = document.querySelector(":target").getBoundingClientRect();
    const drawn = texts(":target .label").length > 0;
    return [texts(":target .name"), drawn, top >= 0 && top < innerHeight];
    """
    [name], drawn, on_screen = probed(lost_index, tmp_path, f"await pause();{probe}", address=link)
    assert (name.endswith("on duckdb"), drawn, on_screen) == (True, True, True)


def test_a_join_order_shows_what_moved_and_can_be_read_on_a_phone(repo, tmp_path):
    names = [f"t{n}" for n in range(25)]
    moved = [*names[:3], names[20], *names[3:20], *names[21:]]
    page = page_of(repo, *({"q": {"physical_plan": joins(order)}} for order in (names, moved)))
    probe = """
    const [old, now] = all(".tree").map(e => e.getBoundingClientRect());
    return {
      orders: [texts(".old .order li"), texts(".new .order li")], moved: texts(".order .moved"),
      marked: texts(".node.moved").filter(text => text.startsWith("Scan")),
      scans: texts(".node").filter(text => text.startsWith("Scan")).length,
      stacked: old.bottom <= now.top, fits: document.documentElement.scrollWidth <= innerWidth,
      heights: new Set(seen(".node").map(e => Math.round(e.getBoundingClientRect().height))).size,
    };
    """
    assert probed(page, tmp_path, probe, size=(400, 800)) == {
        "orders": [names, moved],
        "moved": ["t20"] * 2,
        "marked": ["Scan t20  sequential"] * 2,
        "scans": 50,
        "stacked": True,
        "fits": True,
        "heights": 1,
    }


def test_the_part_that_differs_is_shown_and_long_sql_is_folded(repo, tmp_path):
    sql = [f"SELECT {n} FROM {NASTY} UNION ALL" for n in range(500)]

    def entries(column, rows, last, work):
        wide = {"node": "Union", "inputs": [*[scan("u")] * 900, scan(NASTY, index=[column])]}
        return {
            "work": {
                "physical_plan": scan("t", work=work),
                "work": {"rows": work},
                "query": [*sql, last],
                "params": {NASTY: last},
            },
            "columns": {"physical_plan": scan("t", projection=["id", column])},
            "cost": {"physical_plan": scan("t", estimate={"rows": rows})},
            NASTY: {"physical_plan": wide},
        }

    page = page_of(repo, entries("a", 1, "SELECT 1", 41), entries("b", 9, "SELECT 2", 20_003))
    probe = """
    const height = document.body.scrollHeight;
    await openAll(".change"); await openAll(".sql");
    const of = key => `#${all(".change").find(e => e.textContent.includes("::" + key)).id} `;
    const differing = key => texts(`${of(key)} del, ${of(key)} ins`);
    return {
      short: height < innerHeight, hacked: !!window.hacked || all("img").length,
      work: texts(".work"), bars: all(".share i").map(e => parseFloat(e.style.width)),
      columns: differing("columns"), cost: differing("cost"), text: differing("work"),
      far: differing("</noscript>"), nodes: all(of("</noscript>") + ".new .node").length < 500,
    };
    """
    assert probed(page, tmp_path, probe, size=(1200, 1000)) == {
        "short": True,
        "hacked": 0,
        "work": ["41 \u2192 20,003 rows of work"],
        "bars": [0.2, 100],
        "columns": ["a", "b"],
        "cost": ["1", "9"],
        "text": ["SELECT 1", "SELECT 2", "1", "2"],
        "far": ["a", "b"],
        "nodes": True,
    }


def test_a_plan_thousands_deep_is_cut_and_says_so(repo):
    chain = '{"node": "Filter", "inputs": [' * 2000 + '{"node": "Values"}' + "]}" * 2000
    entry = f'{{"q": {{"query": "x", "physical_plan": {chain}}}}}'
    repo.write("snapshots/a.x.json", f'{{"format": 1, "engine": "x", "queries": {entry}}}')
    assert "1,598 more are in the snapshot" in repo.diff("html")


def test_a_failing_run_names_each_query_place_and_next_step(repo, tmp_path):
    repo.write("cases/orphan.gqt", query_case("SELECT 1"))
    repo.rebase()
    repo.drop_index()
    claim = "SELECT * FROM orders -- ##[x]\n--- expect plan\nno full scan"
    repo.move("cases/orphan.gqt", "cases/claim.gqt")
    repo.write("cases/claim.gqt", query_case(claim, "every"))
    repo.write("cases/fresh.gqt", query_case("SELECT note FROM orders", "notes"))
    repo.write("test_other.py", "def test_other():\n    assert 1 + 1 == 3\n")
    for arguments in (["--gqt-report=out/1.html"], ["--gqt-report=out/2.html", "-n2"]):
        assert repo.pytest(*arguments, env={"CI": "1"}).says("report: out/").code == 1
    page = repo.read("out/1.html")
    assert page == repo.read("out/2.html")
    probe = """
    await openAll(".change"); await openAll(".sql");
    const parts = [".badge", ".name", ".place", ".sql pre", ".next p"];
    const one = e => parts.map(part => texts(`#${e.id} ${part}`)[0] ?? "");
    return [texts("header :is(h1, p)"), ...all(".change").map(one)];
    """
    top, refuted, worse, *others = probed(page, tmp_path, probe)
    assert top[1:3] == ["The run failed", "4 checks failed; 1 plan changed"]
    assert refuted[:4] == [
        *("failed", "cases/claim.gqt::every on sqlite", "cases/claim.gqt:5"),
        "SELECT * FROM orders -- ##[x]",
    ]
    assert refuted[4].startswith("mend the plan")
    assert "claim failed on sqlite: no full scan" in page
    assert worse[:2] == ["worse", f"{CASE}::of_day on sqlite"]
    assert worse[2].startswith(f"{CASE}:12")
    [missing] = [one for one in others if "fresh" in one[1]]
    assert missing[:2] == ["failed", "cases/fresh.gqt::notes on sqlite"]
    assert missing[4].startswith("record it with")
    for text in ("orphaned snapshot", "(1 + 1) == 3"):
        assert text in page


def test_the_report_is_never_stale_and_never_green_for_a_red_run(repo):
    repo.write("r.html", "old")
    repo.pytest("--gqt-report=r.html").passed()
    assert "The run passed" in repo.read("r.html")
    repo.pytest("--gqt-report=r.html", "-k", "nothing").failed()
    assert "pytest ended with status 5" in repo.read("r.html")
    repo.pytest("--gqt-report=r.html/x").failed("cannot write the file")


def test_explain_draws_each_plan(repo, tmp_path):
    page = repo.gqt("explain", CASE, "--html").passed().out
    names, labels = probed(page, tmp_path, 'return [texts(".name"), texts(".label")]')
    assert names == [f"{CASE}::{query} on sqlite" for query in ("of_customer", "of_day")]
    assert labels[-1] == "Scan orders  index_probe day using by_day"
