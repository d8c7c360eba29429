"""How long each page of the dashboard and of the console takes.

    python -m benchmarks.dashboard_pages [--repeats 3] [--small]

The coordinator has 500 runs and a run of 50 sites and 200 rounds, and the site 100,000 entries in
its log; with --small, 5 runs, 3 sites, 6 rounds and 100 entries.
It starts the real commands and drives Chromium. "Click" runs from a click on the page's name to
its last chart or table being drawn; "first" is the first such click after the server started.
"Link" opens the page's address afresh, so it includes starting Streamlit's script in the browser.
"Server" is the CPU time that the dashboard spent on one click. The figures in the runs are made up.
"""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import psutil
import soundfile

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from benchmarks.speed.commands import fill_site

from dashboard.served import admitted, chromium, serving
from dashboard.stored_runs import STAGES, build_report, queue, start, store_run
from voicefed.federation.wire import Address
from voicefed.progress import Progress
from voicefed.synthetic.voice import RATE, Voice, sustained_vowel
from voicefed_server.identity import create_identity
from voicefed_server.store import create_store

LARGE, SMALL = (500, 50, 200, 100_000), (5, 3, 6, 100)  # runs, sites, rounds, entries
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
CONSOLE = {
    "Studies": (".vf-terms", 0),
    "Data check": (".vf-notice", 0, "Data check"),
    "Audit log": ('table[aria-label="Audit log"]', 0),
    "Map": (".vf-notice", 0, "Map"),
    "Screen": (".st-key-speech input", 0),
}
DRAWN = """([last, charts, title]) => document.querySelector(last)
    && (!title || document.querySelector("h1")?.textContent.startsWith(title))
    && document.querySelector('[data-test-script-state="notRunning"]')
    && !document.querySelector('[data-stale="true"]')
    && [...document.querySelectorAll("svg.marks")].filter(one => one.checkVisibility()).length
        == charts"""


def fill(folder, runs, count, rounds):
    """Gives the large finished run and a running one of the same size."""
    store, sites = create_store(folder), [f"site {number:02d}" for number in range(count)]
    create_identity(folder, Address("127.0.0.1", 9443))  # or Launch shows no form
    small, large = build_report(sites=sites[:3]), build_report(sites=sites, rounds=rounds)
    for number in range(runs - 4):
        store_run(store, f"study {number}", small, seed=number)
    finished = [store_run(store, "large", large, seed=seed) for seed in (0, 1)][-1]
    running = start(store, "large", sites)
    for point in large.curves:
        progress = Progress(
            stage=point.stage, done=point.round, total=rounds, metrics=point.metrics
        )
        running.observe(progress)
    queue(store, "large", sites)
    return finished, running.id


@contextmanager
def stopwatch(browser, times, *command):
    """A tab on the command's pages, and the function that times an act in it."""

    def timed(name, kind, act, view):
        spent, began = sum(server.cpu_times()[:2]), time.perf_counter()
        act()
        page.wait_for_function(DRAWN, arg=view)
        times[name][kind].append(time.perf_counter() - began)
        times[name][f"{kind} server"].append(sum(server.cpu_times()[:2]) - spent)

    with serving(*command) as served, admitted(browser, served) as profile:
        page, server = profile.new_page(), psutil.Process(served.process.pid)
        yield page, timed


def clicking(page, role, name):
    # Found beforehand, and without Playwright's wait for the page to stand still.
    found = page.get_by_role(role, name=name, exact=True).element_handle()
    return partial(found.click, force=True)


def measure_console(page, timed, voice, repeats):
    for _ in range(repeats):
        timed("Console: Screen", "link", partial(page.goto, "/"), CONSOLE["Screen"])
        for name, view in CONSOLE.items():
            timed(f"Console: {name}", "click", clicking(page, "link", name), view)
        upload = partial(page.locator(".st-key-vowel input").set_input_files, voice)
        timed("Console: a 3 s vowel's report", "click", upload, (".vf-outcome", 0))


def measure(page, timed, finished, running, repeats):
    click = partial(clicking, page)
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--small", action="store_true")
    options, times = parser.parse_args(), defaultdict(lambda: defaultdict(list))
    *sizes, entries = SMALL if options.small else LARGE
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folder, site, voice = (Path(scratch, name) for name in ("coordinator", "site", "a.wav"))
        runs = fill(folder, *sizes)
        with stopwatch(browser, times, "voicefed_dashboard", "--dir", folder) as tools:
            measure(*tools, *runs, options.repeats)
        fill_site(site, entries)
        soundfile.write(voice, sustained_vowel(Voice(), duration=3), RATE)
        with stopwatch(browser, times, "voicefed_client", "console", "--dir", site) as tools:
            measure_console(*tools, voice, options.repeats)

    print("| Page, in seconds | Click | First | Server | Link |\n|---|---|---|---|---|")
    for name, kinds in times.items():
        spent = kinds["click server"] or kinds["link server"]
        columns = kinds["click"], kinds["click"][:1], spent, kinds["link"]
        cells = (f"{median(each):.2f}" if each else "" for each in columns)
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
