"""The `voicefed-client` command. Each subcommand imports only what it needs."""

import os
import shlex
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voicefed.errors import FederationError
from voicefed.manifest.problems import printable
from voicefed.operations.settings import LogFormat, configurable
from voicefed.terminal import advise, new_app, run_app, show_progress
from voicefed_client.folder import (
    DEFAULT_DAYS,
    DEFAULT_FOLDER,
    DEFAULT_RUNS,
    LOG_FILE,
    RESULTS_FOLDER,
)
from voicefed_client.ledger import Ledger

if TYPE_CHECKING:
    from voicefed_client.holdings import Source

app = new_app("Take part in a federation as a site. No recording leaves this machine.")

Folder = Annotated[
    Path, typer.Option("--dir", envvar="VOICEFED_CLIENT_DIR", help="The site's folder.")
]
Mapping = Annotated[
    Path | None,
    typer.Option(
        envvar="VOICEFED_CLIENT_MAPPING",
        help="A file that maps this site's column names and terms.",
    ),
]
Hash = Annotated[str, typer.Argument(metavar="HASH", help="The start of the study's hash.")]
MANIFEST_VARIABLE = "VOICEFED_CLIENT_MANIFEST"
LAST_USED = "The manifest; else the one that the site last used."


@app.command()
def enroll(
    invitation: Annotated[Path, typer.Argument(help="The file that the coordinator sent.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Take a new key, and keep the site's records.")
    ] = False,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Make this site's key, and join a coordinator."""
    from voicefed_client import enrolment

    membership = enrolment.enroll(folder, invitation, replace=replace)
    print(f"Enrolled as {membership.site} at {membership.address}.")
    print(f"The fingerprint of this site's key: {enrolment.own_peer(folder).fingerprint}")
    print("Next: voicefed-client run MANIFEST. To test first: voicefed-client check MANIFEST")


@app.command()
def check(
    manifest: Annotated[
        Path | None, typer.Argument(envvar=MANIFEST_VARIABLE, help=LAST_USED)
    ] = None,
    mapping: Mapping = None,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Test the data and the connection. Each failure comes with its fix."""
    from voicefed_client.checks import check_site

    with show_progress() as observer:
        findings = list(check_site(folder, _source(folder, manifest, mapping), observer))
    for subject, state, text in findings:
        print(f"{state:8}{subject:17}{textwrap.indent(text, ' ' * 25).lstrip()}")
    if failed := [each for each in findings if each.state == "FAILED"]:
        subjects = ", ".join(each.subject for each in failed)
        raise FederationError(f"The site is not ready: {subjects}.\nMend it as shown above.")
    if manifest:
        words = [manifest, *(["--mapping", mapping] if mapping else [])]
        advise(f"Ready. Next: voicefed-client run {shlex.join(map(str, words))}")


@app.command()
def run(
    manifest: Annotated[
        Path,
        typer.Argument(
            envvar=MANIFEST_VARIABLE, readable=False, help="The table that lists the recordings."
        ),
    ],
    mapping: Mapping = None,
    log_format: Annotated[
        LogFormat,
        typer.Option(
            case_sensitive=False, envvar="VOICEFED_CLIENT_LOG_FORMAT", help="The form of the log."
        ),
    ] = LogFormat.TEXT,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Answer approved runs from your recordings, until stopped."""
    from voicefed.operations.lifetime import run_service
    from voicefed.operations.logs import copy_log

    def work() -> None:
        from voicefed_client.discretion import keep_patients_out_of_log
        from voicefed_client.enrolment import read_membership
        from voicefed_client.holdings import Source
        from voicefed_client.serving import serve

        keep_patients_out_of_log(folder)
        read_membership(folder)  # before a log is made in a folder that is not a site's
        copy_log(folder / LOG_FILE)
        serve(folder, Source(manifest, mapping))

    run_service(work, log_format)


@app.command()
def health(folder: Folder = DEFAULT_FOLDER) -> None:
    """Exit 0 if `run` works. It must reach the coordinator and read its manifest."""
    from voicefed_client.health import require_healthy

    require_healthy(folder)
    print("ok")


@app.command()
def studies(
    everything: Annotated[bool, typer.Option("--all", help="Include past studies.")] = False,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Show the studies, and what each would send from this site."""
    from voicefed_client.approvals import reviews
    from voicefed_client.explanation import explain
    from voicefed_client.rules import read_rules

    with Ledger(folder) as ledger:
        found = reviews(ledger, everything=everything)
    disclosure = read_rules(folder).disclosure
    texts = [explain(review, disclosure) for review in found]
    print("\n\n".join(texts) or "No study is on offer. They arrive while `run` is running.")


@app.command()
def approve(
    study: Hash,
    runs: Annotated[int, typer.Option(help="How many runs of it may begin.")] = DEFAULT_RUNS,
    days: Annotated[float, typer.Option(help="Days until the approval expires.")] = DEFAULT_DAYS,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask on a terminal.")] = False,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Show a study, and approve it with exactly these sites and keys."""
    from voicefed_client import approvals
    from voicefed_client.explanation import explain
    from voicefed_client.rules import read_rules

    with Ledger(folder) as ledger:
        review = approvals.find(ledger, study)
        print(explain(review, read_rules(folder).disclosure), end="\n\n")
        if sys.stdin.isatty() and not yes:
            typer.confirm(f"Approve {runs} run(s) within {days:g} day(s)?", abort=True)
        approvals.approve(ledger, review, runs=runs, days=days)
        print(f"Now {approvals.find(ledger, study).decision}.", flush=True)
    advise(
        f"`run` starts it once every site approves. The model arrives in {folder / RESULTS_FOLDER}"
    )


@app.command()
def reject(study: Hash, folder: Folder = DEFAULT_FOLDER) -> None:
    """Refuse a study, or withdraw from it. A run in progress gets no further answer."""
    from voicefed_client import approvals

    with Ledger(folder) as ledger:
        print(f"{approvals.reject(ledger, study).capitalize()}. Nothing more is computed for it.")


@app.command()
def forget(
    speaker: Annotated[str | None, typer.Argument(help="Their speaker_id in the manifest.")] = None,
    manifest: Annotated[Path | None, typer.Option(envvar=MANIFEST_VARIABLE, help=LAST_USED)] = None,
    mapping: Mapping = None,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Exclude a speaker from now on. Purge their features, and list the runs that used them.

    Without SPEAKER it asks, which keeps the id out of the shell's history and sudo's log.
    """
    from voicefed_client import forgetting
    from voicefed_client.approvals import SHORT

    with Ledger(folder) as ledger:
        speaker = typer.prompt("Speaker id", err=True) if speaker is None else speaker
        done = forgetting.forget(ledger, speaker, _source(folder, manifest, mapping))
    print(f"The speaker is excluded from now on. Cached files purged: {done.purged}.")
    print("These runs used them:" if done.runs else "No run used them.")
    for use in done.runs:
        print(
            printable(
                f'  Run {use.run}, {use.started[:10]}, study {use.study[:SHORT]} "{use.name}"'
            )
        )


@app.command()
def audit(
    out: Annotated[
        Path | None,
        typer.Option(help="Export to this file: CSV, unless it is .jsonl."),
    ] = None,
    expect: Annotated[
        str | None, typer.Option(metavar="HASH", help="A last hash that `audit` printed before.")
    ] = None,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Verify and export the log of decisions and messages sent."""
    from voicefed_client.audit import export, verify

    with Ledger(folder) as ledger:
        head = verify(ledger, expect)
        if out:
            export(ledger, out, head)
    print(f"The audit log is intact. Entries: {head.entries:,}. Last hash: {head.hash}")
    if out:
        print(f"Exported to {out}")


@app.command()
def console(
    model: Annotated[
        Path | None, typer.Option(help="A model's file or folder; else the newest one delivered.")
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on loopback; 0 takes any free one.")
    ] = 8502,
    open_browser: Annotated[
        bool, typer.Option("--open/--no-open", help="Open the link in a browser.")
    ] = True,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Screen a voice in a browser. Also check the data, decide on studies and read the log."""
    options = [f"--dir={folder}", f"--port={port}", "--open" if open_browser else "--no-open"]
    options += [f"--model={model}"] if model else []
    # The console takes this process's place, so nothing can outlive the command.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "voicefed_dashboard.console", *options])


def _source(folder: Path, manifest: Path | None, mapping: Path | None) -> "Source | None":
    from voicefed_client.holdings import Source

    if manifest:
        return Source(manifest, mapping)
    with Ledger(folder) as ledger:
        last = Source.last(ledger)
    return last and Source(last.manifest, mapping or last.mapping)


def main() -> None:
    run_app(configurable(app, "VOICEFED_CLIENT_CONFIG"))
