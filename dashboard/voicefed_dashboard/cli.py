"""The `voicefed-dashboard` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from voicefed.operations.settings import LogFormat, configurable
from voicefed.terminal import new_app, run_app
from voicefed_server.folder import DEFAULT_FOLDER, FOLDER_VARIABLE

app = new_app("Watch and control a coordinator in the browser.")


@app.command()
def dashboard(
    health: Annotated[
        Literal["health"] | None,
        typer.Argument(metavar="[health]", help="Probe a running dashboard."),
    ] = None,
    folder: Annotated[
        Path, typer.Option("--dir", envvar=FOLDER_VARIABLE, help="The coordinator's folder.")
    ] = DEFAULT_FOLDER,
    port: Annotated[
        int,
        typer.Option(
            min=0,
            max=65535,
            envvar="VOICEFED_DASHBOARD_PORT",
            help="The port; 0 takes any free one.",
        ),
    ] = 8501,
    open_browser: Annotated[
        bool,
        typer.Option(
            "--open/--no-open",
            envvar="VOICEFED_DASHBOARD_OPEN",
            help="Open the secret link in a browser.",
        ),
    ] = True,
    team_file: Annotated[
        Path | None,
        typer.Option(
            "--team",
            envvar="VOICEFED_DASHBOARD_TEAM",
            help="A team's settings: people then sign in, and there is no secret link.",
        ),
    ] = None,
    host: Annotated[
        str,
        typer.Option(
            envvar="VOICEFED_DASHBOARD_HOST",
            help="Where to listen. Any other needs --team and an https address.",
        ),
    ] = "127.0.0.1",
    log_format: Annotated[
        LogFormat,
        typer.Option(
            case_sensitive=False,
            envvar="VOICEFED_DASHBOARD_LOG_FORMAT",
            help="The form of the log.",
        ),
    ] = LogFormat.TEXT,
) -> None:
    """Watch and control a coordinator in the browser, by a secret link or a team's sign-in.

    With `health`, start none, but exit 0 if the one on this port answers and reads its database.
    """
    if health:
        from voicefed_dashboard.health import require_healthy

        require_healthy(host, port)
        print("ok")
        return

    from voicefed.operations.lifetime import run_service

    def work() -> None:
        from voicefed_dashboard.team import read_team, require_safe_host
        from voicefed_server.store import open_store

        team = read_team(team_file) if team_file else None
        require_safe_host(host, team)
        store = open_store(folder)

        from voicefed_dashboard.app import show_app
        from voicefed_dashboard.serving import serve

        serve(
            lambda: show_app(store),
            port=port,
            open_browser=open_browser and team is None,
            options={"server.maxUploadSize": 1},  # megabytes; only a study is ever uploaded
            team=team,
            host=host,
            probe=store.queue_mark,
        )

    run_service(work, log_format)


def main() -> None:
    run_app(configurable(app, "VOICEFED_DASHBOARD_CONFIG"))
