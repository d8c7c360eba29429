"""How a service logs, stops and shows its health. `test_commands` has them in mid-run."""

import json
import signal
import subprocess
import sys

import pytest

from federation.federation_rig import command, environment, refusal, succeed
from voicefed.federation.wire import free_address
from voicefed_server.store import create_store

MARKER = "zqxpatient"
SITE = """
import errno, logging, os, signal, sys, threading, time, warnings
from pathlib import Path
from voicefed import errors
from voicefed.operations import lifetime, logs
from voicefed_client.discretion import keep_patients_out_of_log
from voicefed_client.refusals import DataChangedError, OutsideStudyError

folder, form, marker, end = Path(sys.argv[1]), *sys.argv[2:]
log = logging.getLogger("voicefed_client.test")

def fail(error):
    raise error

def work():
    keep_patients_out_of_log(folder)
    logs.copy_log(folder / "site.log")
    logs.copy_log(Path("/dev/full"))
    for error in (
        errors.AudioError(marker), errors.CohortError(marker), DataChangedError(marker),
        errors.VoicefedError(marker), KeyError(marker), OSError(marker),
        OSError(errno.EACCES, "Permission denied", marker),
        OutsideStudyError("it is too long\\n2030-01-01 INFO \\x1b[2J"),
    ):
        thread = threading.Thread(target=fail, args=[error])
        thread.start()
        thread.join()
    try:
        fail(ValueError(marker))
    except ValueError:
        log.exception("In passing")
    warnings.warn(marker)
    library = logging.getLogger("library")
    library.addHandler(logging.StreamHandler())
    library.setLevel(logging.DEBUG)
    library.info("Chatter")
    library.error("Cannot read %s", marker)
    if end == "fault":
        fail(errors.ManifestError(marker))
    limit = time.monotonic() + 120
    while time.monotonic() < limit:
        try:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(1)
        except KeyboardInterrupt:  # as a careless library might
            pass
    os._exit(3)

lifetime.UNWIND_SECONDS = 0.1
lifetime.run_service(work, form)
"""


@pytest.mark.parametrize(("form", "end", "status"), [("json", "fault", 1), ("text", "signal", 0)])
def test_a_sites_log_names_no_patient_whatever_fails(tmp_path, form, end, status):
    words = [sys.executable, "-c", SITE, tmp_path, form, MARKER, end]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, "")
    assert done.stderr == (tmp_path / "site.log").read_text()
    assert MARKER not in done.stderr
    assert MARKER in (tmp_path / "last-error.txt").read_text()
    for useful in ("check` names it", "KeyError", "Permission denied", "too long", "In passing"):
        assert useful in done.stderr
    assert done.stderr.count("withheld") == 2
    if form == "json":
        entries = list(map(json.loads, done.stderr.splitlines()))
        assert {tuple(entry) for entry in entries} == {("time", "level", "logger", "message")}
        assert entries[-1]["level"] == "critical"
    else:
        assert "\n  2030-01-01 INFO \\x1b[2J" in done.stderr
        assert done.stderr.endswith(" INFO Stopped\n")


@pytest.mark.parametrize("words", ["server serve", "client run a.csv"])
def test_a_service_that_cannot_start_says_why_in_json(tmp_path, words):
    done = command(*words.split(), "--log-format=json", "--dir", tmp_path)
    assert done.returncode == 1
    assert "--dir" in json.loads(done.stderr)["message"]
    assert not any(tmp_path.iterdir())


def test_the_dashboard_is_healthy_while_it_reads_its_database_and_stops_on_sigterm(tmp_path):
    store, port = create_store(tmp_path), f"--port={free_address().port}"
    words = [sys.executable, "-m", "voicefed_dashboard", "--no-open", port, "--dir", tmp_path]
    settings = environment(VOICEFED_DASHBOARD_LOG_FORMAT="json")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env=settings, text=True, **pipes) as process:
        try:
            secret = process.stdout.readline().strip().partition("token=")[2]
            assert succeed("dashboard", "health", port) == "ok\n"
            with store.database.transaction() as sql:
                sql.exec_driver_sql("ALTER TABLE runs RENAME TO lost")
            assert "cannot read its database" in refusal("dashboard", "health", port)
            process.send_signal(signal.SIGTERM)
            log = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 0
    assert "No dashboard answers" in refusal("dashboard", "health", port)
    listening, fault, stopped = (json.loads(line)["message"] for line in log.splitlines())
    assert (listening[:9], stopped) == ("Listening", "Stopped")
    assert "no such table" in fault
    assert secret not in log
