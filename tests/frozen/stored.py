"""The frozen files by name, and the commands that open them."""

from typer.testing import CliRunner

from voicefed.cli import app as library_app
from voicefed_client.cli import app as client_app
from voicefed_server.cli import app as server_app

COORDINATOR, SITE = "throwaway-coordinator", "throwaway-site"
BACKUP, INVITATION = "throwaway-backup.zip", "throwaway.invitation"
RESULTS = f"{SITE}/results/run-1"


def _run(app, *words):
    done = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def library(*words):
    return _run(library_app, *words)


def server(kept, *words, folder=COORDINATOR):
    return _run(server_app, *words, "--dir", kept / folder)


def client(kept, *words):
    return _run(client_app, *words, "--dir", kept / SITE)
