"""A simulation from start to end, with the commands that a real federation's people would type."""

import json
import re
import socket
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from functools import partial
from pathlib import Path

import tomli_w

from voicefed.errors import FederationError
from voicefed.evaluation.report import Report
from voicefed.federation.consent import RULES_FILE
from voicefed.federation.service import (
    IDENTITY_FILE,
    LAST_ERROR_FILE,
    exclusive,
    sigterm_interrupts,
)
from voicefed.federation.wire import INVITATION_SUFFIX, Address, check_site_names, free_address
from voicefed.manifest.reading import read_manifest
from voicefed.manifest.writing import write_manifest
from voicefed.progress import Observer, Progress, unobserved
from voicefed.results import REPORT
from voicefed.simulation.processes import Process, Processes, cores
from voicefed.simulation.splitting import Share, require_distinct_sounds, split_by_speaker
from voicefed.study import Study

SIMULATION_MARK = "simulated"  # a file that tells a simulation's coordinator from a real one
STARTING = "Starting the coordinator and the sites"


def simulate(
    sites: Mapping[str, Path], study: Study, out: Path, observer: Observer = unobserved
) -> Report:
    """Train across sites, given each one's name and manifest.

    `out` gets the model, report and model card, and in `coordinator` the stored run.
    """
    check_site_names(sites)
    _require_several(len(sites))
    if len({path.resolve() for path in sites.values()}) < len(sites):
        raise FederationError(
            "Each site needs a manifest of its own.\n"
            "To share one manifest among sites, use --manifest with --sites."
        )
    manifests = [read_manifest(path) for path in sites.values()]
    require_distinct_sounds(manifests, observer)
    study = study.with_classes(manifests)
    with _scratch() as scratch:
        sizes = [len(manifest.recordings) for manifest in manifests]
        return _federate(sites, sizes, study, out, observer, scratch)


def simulate_split(
    manifest: Path, sites: int, study: Study, out: Path, observer: Observer = unobserved
) -> Report:
    """Like `simulate`, with one manifest's speakers dealt out to `site-1`, `site-2` and so on."""
    _require_several(sites)
    whole = read_manifest(manifest)
    parts = split_by_speaker(whole, sites, study.seed, observer)
    with _scratch() as scratch:
        shares = {}
        for number, recordings in enumerate(parts, start=1):
            name = f"site-{number:0{len(str(sites))}}"
            shares[name] = Share(scratch / f"{name}.csv", manifest, recordings)
            write_manifest(shares[name].file, recordings, synthetic=whole.synthetic)
        files = {name: share.file for name, share in shares.items()}
        try:
            sizes = [len(part) for part in parts]
            return _federate(files, sizes, study.with_classes([whole]), out, observer, scratch)
        except FederationError as error:
            message = str(error)
            for share in shares.values():
                message = share.in_terms_of_origin(message)
            raise FederationError(message) from error


def _require_several(sites: int) -> None:
    if sites < 2:
        raise FederationError(
            "A federation needs at least two sites: a lone site's total is its own data.\n"
            "Give more sites, or train on one machine with `voicefed train MANIFEST`."
        )


@contextmanager
def _scratch() -> Iterator[Path]:
    """For all that names a speaker or holds a site's key, since people share `out`."""
    with sigterm_interrupts(), tempfile.TemporaryDirectory(prefix="voicefed-") as folder:
        yield Path(folder).resolve()


@contextmanager
def _coordinator_folder(out: Path) -> Iterator[Path]:
    """A folder that keeps its runs, and has a private key only while the simulation lasts."""
    folder = out / "coordinator"
    out.mkdir(parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    if any(folder.iterdir()) and not (folder / SIMULATION_MARK).exists():
        raise FederationError(
            f"{folder}: this folder is not an earlier simulation's.\nChoose another --out."
        )
    (folder / SIMULATION_MARK).touch()
    with exclusive(folder / "simulation.lock", "simulation"):
        (folder / IDENTITY_FILE).unlink(missing_ok=True)
        try:
            yield folder
        finally:
            (folder / IDENTITY_FILE).unlink(missing_ok=True)


def _federate(
    sites: Mapping[str, Path],
    sizes: Sequence[int],
    study: Study,
    out: Path,
    observer: Observer,
    scratch: Path,
) -> Report:
    observer(Progress(stage=STARTING, done=0, total=1))
    study_file = scratch / "study.toml"
    settings = study.model_dump(mode="json", exclude_none=True)
    settings |= {key: str(file.resolve()) for key, file in study if isinstance(file, Path)}
    study_file.write_text(tomli_w.dumps(settings), encoding="utf-8")
    homes = {name: scratch / "sites" / name for name in sites}
    # Rounded up, since the largest site works on alone once the others have answered.
    threads = {
        name: -(-cores() * size // sum(sizes)) for name, size in zip(sites, sizes, strict=True)
    }
    address = free_address()

    with _coordinator_folder(out.resolve()) as folder, Processes(scratch) as processes:

        def server(command: str, *arguments: str | Path) -> Process:
            on_line = _progress_of(observer) if command == "serve" else None
            words = (command, "--dir", folder, *arguments)
            return processes.start("The coordinator", "voicefed_server", *words, on_line=on_line)

        def client(name: str, command: str, file: Path) -> Process:
            on_line = _progress_of(observer, f" at {name}") if command == "run" else None
            words = (command, "--dir", homes[name], file)
            return processes.start(
                f"Site {name}", "voicefed_client", *words, threads=threads[name], on_line=on_line
            )

        processes.finish(server("init", "--address", str(address)))
        server("serve")
        processes.finish(server("invite", "--out", scratch, *sites))
        launch = server("launch", "--wait", "--study", study_file, *(f"--site={s}" for s in sites))
        processes.wait_until(partial(_is_open, address))
        enrolled = {s: client(s, "enroll", scratch / f"{s}{INVITATION_SUFFIX}") for s in sites}
        processes.finish(*enrolled.values())
        rules = _standing_rules(enrolled)
        for name, manifest in sites.items():
            (homes[name] / RULES_FILE).write_text(rules, encoding="utf-8")
            client(name, "run", manifest.absolute())
        observer(Progress(stage=STARTING, done=1, total=1))
        try:
            processes.finish(launch)
        except FederationError as error:
            raise _site_error(homes) or error from None
        processes.finish(server("export", launch.output[0], "--out", out.resolve()))
    return Report.model_validate_json((out / REPORT).read_bytes())


def _standing_rules(enrolled: Mapping[str, Process]) -> str:
    """Rules that approve one run of any study among these sites, which are all the user's own."""
    printed = {name: "\n".join(process.output) for name, process in enrolled.items()}
    keys = {name: re.findall(r"key: ([0-9a-f-]+)", text)[0] for name, text in printed.items()}
    limits = {"min_sites": 2, "max_rounds": 10**6, "quorum": True, "leave_one_site_out": True}
    return tomli_w.dumps({"approve": {"until": date.max, "runs": 1, "sites": keys} | limits})


def _progress_of(observer: Observer, suffix: str = "") -> Callable[[str], None]:
    def on_line(line: str) -> None:
        try:
            progress = Progress(**json.loads(line))
        except (TypeError, ValueError):  # a library's own printing
            return
        observer(progress._replace(stage=progress.stage + suffix))

    return on_line


def _site_error(homes: Mapping[str, Path]) -> FederationError | None:
    """The coordinator has only a code. Here the sites are the user's own, so say it all."""
    for name, home in homes.items():
        with suppress(FileNotFoundError):
            details = (home / LAST_ERROR_FILE).read_text(encoding="utf-8")
            return FederationError(f"Site {name} failed: {details}")
    return None


def _is_open(address: Address) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0
