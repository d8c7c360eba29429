"""The pages as Chromium draws them."""

import csv
import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

from dashboard.served import download, row
from dashboard.stored_runs import build_report, finish, queue, start, store_run
from disclosure.worlds import ONE_SITE_CLASS, publish
from voicefed.progress import Progress
from voicefed_server.store.runs import start_next_run

ABOUT = "\N{ALMOST EQUAL TO}"
LABELS = ["healthy", "pathological"]
CENTRES = """marks => marks.map(mark => {
    const box = mark.getBoundingClientRect();
    return {text: mark.textContent, x: box.x + box.width / 2, y: box.y + box.height / 2};
})"""
# A chart is drawn again when the page grows, so its parts are measured at one moment.
MATRIX = f"""chart => {{
    const axis = name => `[aria-label^="${{name}}-axis"] .role-axis-label`;
    const parts = [axis("X"), axis("Y"), ".mark-text.role-mark"]
        .map(part => [...document.querySelectorAll(`${{chart}} ${{part}} text`)])
        .map({CENTRES});
    return parts.every(part => part.length && part[0].x) && parts;
}}"""


def centres(locator):
    return locator.evaluate_all(CENTRES)


def axis_labels(chart, axis):
    return centres(chart.locator(f'[aria-label^="{axis}-axis"] .role-axis-label text'))


def beside(mark, labels, direction):
    """The label that a reader finds in line with a mark."""
    (label,) = (one for one in labels if abs(one[direction] - mark[direction]) < 4)
    return label["text"]


def written(section):
    return [
        [
            "hidden" if count is None else f"{ABOUT * (row in section['rounded'])}{count}"
            for count in counts
        ]
        for row, counts in enumerate(section["confusion"])
    ]


def assert_matrix(page, phase, classes, confusion):
    chart = f".st-key-piece-{phase}-confusion"
    cells = page.locator(f"{chart} .mark-text.role-mark text")
    in_layers = sorted((text for row in confusion for text in row), key=lambda t: t == "hidden")
    expect(cells).to_have_text(in_layers)
    columns, rows, cells = page.wait_for_function(MATRIX, arg=chart).json_value()
    read = {(beside(cell, rows, "y"), beside(cell, columns, "x")): cell["text"] for cell in cells}
    assert read == {
        (true, predicted): confusion[row][column]
        for row, true in enumerate(classes)
        for column, predicted in enumerate(classes)
    }
    assert [label["text"] for label in sorted(rows, key=lambda label: label["y"])] == classes


def choose_site(page, name):
    page.get_by_role("combobox", name="Site").hover()
    page.get_by_role("combobox", name="Site").fill(name)
    page.get_by_role("option", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def stored_json(dashboard, run_id):
    return json.loads(dashboard.store.file(run_id, "report.json"))


def test_a_run_is_followed_from_an_empty_coordinator_to_its_answer(page, dashboard):
    page.goto(dashboard.link)
    expect(page.get_by_text("No runs yet.")).to_be_visible()
    assert "token" not in page.url

    queue(dashboard.store, "first", ["north"])
    expect(page.get_by_text("This run is queued.")).to_be_visible()
    record = start_next_run(dashboard.store)
    record.waiting_for(["north"])
    expect(page.get_by_text("Waiting for north.")).to_be_visible()
    record.waiting_for([])
    record.observe(Progress(stage="Screener", done=3, total=8, metrics={"training_loss": 0.5}))
    expect(page.get_by_text("Screener: 3 of 8")).to_be_visible()
    expect(page.get_by_role("heading", name="Learning curves")).to_be_visible()

    finish(record, build_report(sites=["north"], classes=None, synthetic=False, curves=[]))
    for tab, words in {
        "Diagnosis": "This run only screens.",
        "Confusion": "There are no diagnosis figures here",
        "Learning": "There are no learning curves.",
    }.items():
        open_tab(page, tab)
        expect(page.get_by_text(words)).to_be_visible()
    expect(page.get_by_text("synthetic")).to_have_count(0)
    assert page.url.endswith(f"?run={record.id}&tab=Learning")


def test_the_screen_shows_the_figures_of_the_report(page, dashboard):
    report = build_report()
    report.curves[2].absent = ["south"]
    run_id = store_run(dashboard.store, "wanted", report)
    store_run(dashboard.store, "newer", build_report(sites=["east"]))
    page.goto(f"/?run={run_id}")

    answer = page.locator(".vf-card").first
    expect(answer).to_contain_text("AUC0.91295% interval 0.852\N{EN DASH}0.952")
    expect(answer).to_be_in_viewport()
    expect(page.get_by_text("Better than age and sex.", exact=True)).to_be_in_viewport()
    for name, site in report.sites.items():
        auc = "n/a" if site.screening.auc is None else f"{site.screening.auc:.3f}"
        cells = row(page, "Screening by site", name).get_by_role("cell")
        expect(cells.nth(2)).to_contain_text(auc)

    open_tab(page, "Confusion")
    source = stored_json(dashboard, run_id)
    for name, figures in [(None, source), *source["sites"].items()]:
        if name:
            choose_site(page, name)
        assert_matrix(page, "screening", LABELS, written(figures["screening"]))
        if diagnosis := figures["diagnosis"]:
            assert_matrix(page, "diagnosis", diagnosis["classes"], written(diagnosis))
    page.get_by_text("Rates", exact=True).click()
    assert_matrix(page, "screening", LABELS, [["89%", "11%"], ["n/a", "n/a"]])

    open_tab(page, "Learning")
    expect(page.locator(".mark-line.role-mark path")).to_have_count(6)
    missed = row(page, "Missed rounds", "south")
    expect(missed.get_by_role("cell")).to_have_text(["south", "Screener", "3"])
    missed.hover()
    expect(page.get_by_role("heading", level=1)).not_to_be_in_viewport()
    expect(page.get_by_text("synthetic", exact=True)).to_be_in_viewport()
    expect(page.get_by_text("screening aid", exact=True)).to_be_in_viewport()


def test_a_hidden_count_is_shown_as_hidden(page, dashboard):
    report = publish(ONE_SITE_CLASS)
    run_id = store_run(dashboard.store, "small", report)
    page.goto(f"/?run={run_id}&tab=Diagnosis")
    expect(row(page, "Diagnosis by class", "rare")).to_contain_text("hidden")
    open_tab(page, "Cohort")
    expect(page.get_by_text("would give a site's count away")).to_be_visible()
    open_tab(page, "Confusion")
    diagnosis = stored_json(dashboard, run_id)["diagnosis"]
    assert_matrix(page, "diagnosis", diagnosis["classes"], written(diagnosis))
    choose_site(page, "site-0")
    rounded = [[f"{ABOUT}90", f"{ABOUT}20"], ["hidden", f"{ABOUT}115"]]
    assert_matrix(page, "screening", LABELS, rounded)
    page.get_by_text("Rates", exact=True).click()
    rates = [[f"{ABOUT}82%", f"{ABOUT}18%"], ["hidden", "\N{LESS-THAN OR EQUAL TO}100%"]]
    assert_matrix(page, "screening", LABELS, rates)


def test_the_threshold_and_prevalence_give_predictive_values(page, dashboard):
    run_id = store_run(dashboard.store, "threshold", build_report(threshold=0.505))
    page.goto(f"/?run={run_id}&tab=Threshold")
    figures = page.locator(".vf-small .vf-card b")
    page.get_by_role("slider", name="Flag a visit").press("ArrowLeft")
    # At 0.5, of 1,000 visits: 87.5 of 100 patients are flagged, and 225 of 900 others.
    expect(figures).to_have_text(["87.5%", "75.0%", "28.0%", "98.2%", "31.2%"])
    page.get_by_role("slider", name="Prevalence").press("ArrowLeft")
    expect(figures).to_have_text(["87.5%", "75.0%", "25.7%", "98.4%", "30.6%"])


def test_downloads_open_and_equal_their_source(page, dashboard, browser, tmp_path):
    report = build_report(statistics=None)
    run_id = store_run(dashboard.store, "exported", report)
    page.goto(f"/?run={run_id}&tab=Confusion")
    choose_site(page, "south")
    expect(page.locator(".st-key-piece-diagnosis-confusion")).to_contain_text("south.")
    table = download(page, "CSV", page.locator(".st-key-piece-diagnosis-confusion"))
    assert table.suggested_filename == f"run-{run_id}-synthetic-diagnosis-confusion.csv"
    _, *rows = csv.reader(table.path().read_text("utf-8-sig").splitlines())
    assert [[*map(int, one[2:-1])] for one in rows] == report.sites["south"].diagnosis.confusion
    assert (
        Image.open(
            download(page, "PNG", page.locator(".st-key-piece-screening-confusion")).path()
        ).format
        == "PNG"
    )

    open_tab(page, "Export")
    files = dashboard.store.files(run_id)
    for label, content in zip(
        ["Model", "Figures as JSON", "Model card"], files.values(), strict=True
    ):
        assert download(page, label).path().read_bytes() == content
    download(page, "HTML report").save_as(saved := tmp_path / "report.html")
    with browser.new_context(offline=True) as context:
        opened, asked = context.new_page(), []
        opened.on("request", lambda request: asked.append(request.url))
        opened.goto(saved.as_uri())
        expect(opened.locator(".vf-card b").first).to_have_text("0.912")
        widths = opened.locator("img").evaluate_all("all => all.map(one => one.naturalWidth)")
    assert len(widths) == 11
    assert all(widths)
    assert asked == [saved.as_uri()]


def test_runs_are_compared_with_the_differences_of_their_studies(page, dashboard):
    name, worse = "<img src=/x> **b**", build_report(gain_over_age_sex=(-0.2, -0.1))
    first = store_run(dashboard.store, name, build_report())
    second = store_run(dashboard.store, "other", worse, training={"strategy": "fedprox"})
    store_run(dashboard.store, "newest", build_report(), seed=1)
    page.goto(f"/compare?runs={first}&runs={second}&runs=x")
    cells = page.get_by_role("table", name="Differences between the studies").get_by_role("cell")
    expect(cells).to_have_text(["name", name, "other", "training.strategy", "fedavg", "fedprox"])
    expect(row(page, "Figures by run", f"Run {second} ")).to_contain_text("Worse than age")
    expect(page.get_by_text(f"Run {first}: {name}")).to_be_visible()
    expect(page.get_by_test_id("stMain").locator("img")).to_have_count(0)


def test_each_of_fifty_sites_is_plotted_in_line_with_its_name(page, dashboard):
    report = build_report(sites=[f"site {number:02d}" for number in range(50)])
    page.goto(f"/?run={store_run(dashboard.store, 'many', report)}")
    page.get_by_text("Specificity", exact=True).and_(page.locator("button *")).last.click()

    chart = page.locator("svg.marks").filter(has_text="Specificity, with its 95% interval")
    points = chart.locator(".mark-symbol.role-mark path")
    expect(points).to_have_count(51)
    names = axis_labels(chart, "Y")
    plotted = {beside(point, names, "y"): point["x"] for point in centres(points)}
    ticks = axis_labels(chart, "X")[1:3]
    (left, low), (right, high) = ((tick["x"], float(tick["text"])) for tick in ticks)
    for name, site in report.sites.items():
        read = low + (plotted[name] - left) / (right - left) * (high - low)
        assert read == pytest.approx(site.screening.specificity, abs=0.003)


def test_names_stay_text_and_a_failure_gives_its_cause(page, dashboard):
    names = ["**a** :red[b] $c$", "<img src=/x>", "![d](/x) -> :smile:", "constructor"]
    classes = ["healthy", "<img src=/x>", "__proto__"]
    study = " ".join(names)
    report = build_report(sites=names, classes=classes)
    finished = store_run(dashboard.store, study, report)
    failed = start(dashboard.store, "broken")
    failed.fail(f"{study} cannot read its manifest.\nRun `voicefed check` there.")
    pictures = page.get_by_test_id("stMain").locator("img")

    page.goto("/runs")
    expect(row(page, "Runs", f"Run {finished}")).to_contain_text(study)
    expect(row(page, "Runs", f"Run {finished}")).to_contain_text("synthetic")
    expect(row(page, "Runs", "broken")).to_contain_text(f"{study} cannot read its manifest.")
    expect(pictures).to_have_count(0)

    page.get_by_role("link", name=f"Run {finished}", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(study)
    for name in names:
        expect(row(page, "Screening by site", name)).to_have_count(1)
        expect(page.locator("svg.marks").get_by_text(name, exact=True).first).to_be_visible()
    for tab, name in {"Gain": names[1], "Voices": classes[1]}.items():
        open_tab(page, tab)
        panel = page.get_by_role("tabpanel", name=tab)
        expect(panel.locator("svg.marks").get_by_text(name, exact=True)).to_be_visible()
        expect(panel.get_by_role("cell", name=name, exact=True)).to_be_visible()
        expect(pictures).to_have_count(0)
    open_tab(page, "Confusion")
    choose_site(page, names[0])
    diagnosis = report.sites[names[0]].diagnosis.model_dump()
    assert_matrix(page, "diagnosis", classes, written(diagnosis))
    page.locator(".st-key-piece-diagnosis-confusion .mark-text.role-mark text").nth(4).hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text(classes[1])
    expect(pictures).to_have_count(0)

    page.goto(f"/?run={failed.id}")
    expect(page.locator(".vf-notice")).to_contain_text(f"{study} cannot read its manifest.")
    expect(page.locator(".vf-notice")).to_contain_text("Run voicefed check there.")


def test_a_link_opens_its_run_without_loading_the_app_again(page, dashboard):
    older, newer = (store_run(dashboard.store, name, build_report()) for name in ("older", "newer"))
    page.goto(f"/?run={newer}&tab=Export")
    page.get_by_role("link", name="Runs", exact=True).click()
    page.evaluate("window.loadedOnce = true")
    page.get_by_role("link", name=f"Run {older}", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"Run {older}: older")
    expect(page.get_by_role("table", name="Screening by site")).to_be_visible()
    assert page.url == f"{dashboard.address}?run={older}"
    page.go_back()
    expect(row(page, "Runs", "older")).to_be_visible()
    assert page.evaluate("window.loadedOnce")


def test_a_list_says_when_the_database_fails_and_then_comes_back(page, dashboard):
    def rename(old, new):
        with dashboard.store.database.transaction() as sql:
            sql.exec_driver_sql(f"ALTER TABLE {old} RENAME TO {new}")

    store_run(dashboard.store, "outage", build_report())
    page.goto("/runs")
    expect(row(page, "Runs", "outage")).to_be_visible()
    rename("sites", "aside")
    try:
        expect(page.locator(".vf-notice")).to_contain_text("or restore a backup", timeout=10_000)
    finally:
        rename("aside", "sites")
    expect(row(page, "Runs", "outage")).to_be_visible()


def test_a_link_to_a_missing_run_says_so(page, dashboard):
    store_run(dashboard.store, "any", build_report())
    page.goto("/?run=99999999999999999999x")
    expect(page.get_by_text("This coordinator has no such run.")).to_be_visible()


@pytest.mark.parametrize("path", ["/", "/?token=wrong", "/?token=", "/runs", "/_stcore/metrics"])
def test_without_the_secret_nothing_shows(dashboard, path):
    connection = HTTPConnection("127.0.0.1", urlsplit(dashboard.link).port)
    connection.request("GET", path)
    response = connection.getresponse()
    assert response.status == 403
    assert response.read().startswith(b"This page needs its secret.")


def test_the_server_has_only_loopback_sockets(dashboard):
    sockets = psutil.Process(dashboard.process.pid).net_connections()
    assert {end.ip for one in sockets for end in (one.laddr, one.raddr) if end} == {"127.0.0.1"}
