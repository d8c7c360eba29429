"""How long each page of the dashboard takes, with 500 runs and a run of 50 sites and 200 rounds.

    python benchmarks/dashboard_pages.py [--repeats 3]

It starts the real command and drives Chromium. "Click" runs from a click on the page's name to
its last chart or table being drawn; "first" is the first such click after the server started.
"Link" opens the page's address afresh, so it includes starting Streamlit's script in the browser.
"Server" is the CPU time that the dashboard spent on one click. The figures in the runs are made up.
"""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

import psutil

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from dashboard.served import admitted, chromium, serving
from dashboard.stored_runs import STAGES, build_report, queue, start, store_run
from voicefed.federation.wire import Address
from voicefed.progress import Progress
from voicefed_server.identity import create_identity
from voicefed_server.store import create_store

RUNS, SITES, ROUNDS = 500, 50, 200
# What each view draws last, and how many charts it has.
TABS = {
    "Gain": ('[aria-label="Gain over training alone"]', 1),
    "Confusion": (".st-key-piece-diagnosis-confusion", 2),
    "Diagnosis": ('[aria-label="Diagnosis by class"]', 0),
    "Threshold": (".st-key-piece-calibration", 2),
    "Learning": (".st-key-piece-classifier", 3),
    "Components": ('[aria-label="Diagnosis by component"]', 1),
    "Subgroups": ('[aria-label="Screening by subgroup"]', 1),
    "Cohort": ('[aria-label="Included"]', 0),
    "Voices": (".st-key-piece-correlations-in-vowel", 2),
    "Export": ('[data-testid="stDownloadButton"]', 0),
    "Sites": ('[aria-label="Screening by site"]', 1),
}
PAGES = {
    "Runs": ('[aria-label="Runs"]', 0),
    "Compare": ('[aria-label="Figures by run"]', 1),
    "Sites": ('table[aria-label="Sites"]', 0),
    "Launch": ('[data-testid="stMain"] input', 0),
    "Audit": ('[data-testid="stMain"] table', 0),
}
DRAWN = """([last, charts]) => document.querySelector(last)
    && document.querySelector('[data-test-script-state="notRunning"]')
    && !document.querySelector('[data-stale="true"]')
    && [...document.querySelectorAll("svg.marks")].filter(one => one.checkVisibility()).length
        == charts"""


def fill(folder):
    """Gives the large finished run and a running one of the same size."""
    store, sites = create_store(folder), [f"site {number:02d}" for number in range(SITES)]
    create_identity(folder, Address("127.0.0.1", 9443))  # or Launch shows no form
    small, large = build_report(sites=sites[:3]), build_report(sites=sites, rounds=ROUNDS)
    for number in range(RUNS - 4):
        store_run(store, f"study {number}", small, seed=number)
    finished = [store_run(store, "large", large, seed=seed) for seed in (0, 1)][-1]
    running = start(store, "large", sites)
    for point in large.curves:
        progress = Progress(
            stage=point.stage, done=point.round, total=ROUNDS, metrics=point.metrics
        )
        running.observe(progress)
    queue(store, "large", sites)
    return finished, running.id


def measure(page, server, finished, running, repeats):
    times = defaultdict(lambda: defaultdict(list))

    def timed(name, kind, act, view):
        spent, began = sum(server.cpu_times()[:2]), time.perf_counter()
        act()
        page.wait_for_function(DRAWN, arg=view)
        times[name][kind].append(time.perf_counter() - began)
        times[name][f"{kind} server"].append(sum(server.cpu_times()[:2]) - spent)

    def click(role, name):
        # Found beforehand, and without Playwright's wait for the page to stand still.
        found = page.get_by_role(role, name=name, exact=True).element_handle()
        return partial(found.click, force=True)

    for _ in range(repeats):
        timed("Result", "link", partial(page.goto, f"/?run={finished}"), TABS["Sites"])
        for name, view in TABS.items():
            timed(f"Result: {name}", "click", click("tab", name), view)
        for name, view in PAGES.items():
            timed(name, "click", click("link", name), view)
        for name, view in PAGES.items():
            timed(name, "link", partial(page.goto, f"/{name.lower()}"), view)
        live = (".st-key-piece-classifier", len(STAGES))
        timed("Result, running", "link", partial(page.goto, f"/?run={running}"), live)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        runs = fill(Path(folder))
        with (
            serving("voicefed_dashboard", "--dir", folder) as served,
            admitted(browser, served) as profile,
        ):
            times = measure(profile.new_page(), psutil.Process(served.process.pid), *runs, repeats)

    print("| Page, in seconds | Click | First | Server | Link |\n|---|---|---|---|---|")
    for name, kinds in times.items():
        spent = kinds["click server"] or kinds["link server"]
        columns = kinds["click"], kinds["click"][:1], spent, kinds["link"]
        cells = (f"{median(each):.2f}" if each else "" for each in columns)
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
