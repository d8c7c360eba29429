"""The `voicefed-server` command."""

from voicefed.operations.settings import configurable
from voicefed.terminal import new_app, run_app
from voicefed_server.commands import operating, runs, sites

app = new_app("Coordinate the training of voice-disorder models across sites.")
for command in (
    *(operating.init, sites.invite, sites.revoke, sites.sites, operating.serve),
    *(runs.launch, runs.runs, runs.cancel, runs.export, sites.audit),
    *(operating.health, operating.backup, operating.restore),
):
    app.command()(command)


def main() -> None:
    run_app(configurable(app, "VOICEFED_SERVER_CONFIG"))
