"""Seconds that `check`, `import`, `analyze` and `export` take on a small and a large input.

    python benchmarks/command_times.py svd/recordings.csv RESULTS [--only analyze]

RESULTS is the folder that a simulation wrote.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

from voicefed.manifest.reading import read_manifest
from voicefed.manifest.writing import write_manifest

SVD_HEADER = "AufnahmeID,AufnahmeTyp,AufnahmeDatum,SprecherID,Geburtsdatum,Geschlecht,Pathologien"


def lay_out_svd(folder, visits):
    """Empty files, named as in the download: 25 to a visit."""
    rows = [SVD_HEADER]
    for visit in range(1, visits + 1):
        rows.append(f"{visit},p,2003-01-01,{visit},1950-01-02,m,Cyste")
        (own := folder / str(visit)).mkdir(parents=True)
        (own / f"{visit}-phrase.nsp").touch()
        for vowel, pitch, end in product("aiu", ["n", "l", "h", "lhl"], [".nsp", "-egg.egg"]):
            (own / f"{visit}-{vowel}_{pitch}{end}").touch()
    (folder / "voice_data.csv").write_text("\n".join(rows))
    return folder


def commands(manifest, results, scratch):
    recordings, html = read_manifest(manifest).recordings, ["--html", scratch / "report.html"]
    for count in (10, 32):
        write_manifest(scratch / f"{count}.csv", recordings[-count:])
    yield "check, 10 recordings", ["voicefed", "check", scratch / "10.csv"]
    yield f"check, {len(recordings):,} recordings", ["voicefed", "check", manifest]
    one = ["voicefed", "analyze", recordings[-1].path]
    many = ["voicefed", "analyze", "--manifest", scratch / "32.csv"]
    yield "analyze, 1 recording", one
    yield "analyze, 1 recording, --task", [*one, "--task", recordings[-1].task]
    yield "analyze, 1 recording, --html", one + html
    yield "analyze, 32 recordings", many
    yield "analyze, 32 recordings, --html", many + html
    stored = ["--dir", results / "coordinator", "--out", scratch]
    yield "export", ["voicefed_server", "export", "1", *stored]
    for visits in (10, 2225):
        folder = lay_out_svd(scratch / f"svd-{visits}", visits)
        yield f"import, {visits:,} visits", ["voicefed", "import", "svd", folder]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--only", default="", help="Words that a row's name must hold.")
    options = parser.parse_args()
    print("| Command | Seconds | Of CPU |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, words in commands(options.manifest, options.results, Path(scratch)):
            if options.only in name:
                began, spent = time.perf_counter(), sum(os.times()[2:4])
                subprocess.run([sys.executable, "-m", *words], check=True, capture_output=True)
                taken, spent = time.perf_counter() - began, sum(os.times()[2:4]) - spent
                print(f"| {name} | {taken:.2f} | {spent:.2f} |", flush=True)


if __name__ == "__main__":
    main()
