"""Uses the voicefed of this environment. The argument is the source that it was built from."""

import importlib
import math
import os
import pkgutil
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PLACE = Path(sys.prefix)
QUIET = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
PAGES = ("Runs", "Sites", "Launch", "Audit")


def require_every_file(source: Path) -> None:
    project = tomllib.loads((source / "pyproject.toml").read_text(encoding="utf-8"))
    for package, folder in project["tool"]["setuptools"]["package-dir"].items():
        (installed,) = map(Path, importlib.import_module(package).__path__)
        assert installed.is_relative_to(PLACE), installed
        missing = _files(source / folder) - _files(installed)
        assert not missing, f"{package} lacks {sorted(missing)}"
        for module in pkgutil.walk_packages([str(installed)], f"{package}."):
            if not module.name.endswith((".__main__", "_migrations.env")):  # which run
                file = importlib.import_module(module.name).__file__
                assert Path(file).is_relative_to(PLACE), file
    for script in project["project"]["scripts"]:
        assert f"Usage: {script}" in command(script, "--help")


def use_data_files() -> None:
    """The report's templates, and the weights of the voice gate."""
    from voicefed.analysis import analysing, page
    from voicefed.audio.reading import read_audio
    from voicefed.detection.gate import cells, voice_odds
    from voicefed.synthetic.corpus import write_corpus

    write_corpus(Path("voices"), sites=1, speakers=4)
    file = min(Path("voices").rglob("*.wav"))
    assert "<style" in page.render(analysing.analyze([file], None, drawn=True))
    audio = read_audio(file)
    assert math.isfinite(voice_odds(cells(audio.samples, audio.rate)[0], audio.rate))


def show_pages() -> None:
    command("voicefed-server", "init", "--address", "localhost")  # which migrates
    command("voicefed-server", "invite", "north")
    words = [PLACE / "bin" / "voicefed-dashboard", "--port=0", "--no-open"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as dashboard:
        try:
            with sync_playwright() as playwright:
                tab = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"), args=QUIET
                ).new_page()
                tab.goto(dashboard.stdout.readline().split()[-1])
                for name in PAGES:
                    tab.get_by_role("link", name=name, exact=True).first.click(timeout=120_000)
                    expect(tab.get_by_role("heading", name=name).first).to_be_visible(
                        timeout=60_000
                    )
                expect(tab.get_by_text("north").first).to_be_visible(timeout=60_000)
        finally:
            dashboard.terminate()
    assert dashboard.returncode == 0


def command(name: str, *words: str) -> str:
    return subprocess.check_output([PLACE / "bin" / name, *words], text=True)


def _files(folder: Path) -> set[str]:
    found = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {str(path.relative_to(folder)) for path in found}


os.environ.update(VOICEFED_SERVER_DIR="coordinator", VOICEFED_CACHE="cache")
require_every_file(Path(sys.argv[1]))
use_data_files()
show_pages()
print("The wheel works.")
