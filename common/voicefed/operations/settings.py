"""Settings come from a flag, else from the environment, else from a TOML file.

A parameter is a setting if it has a variable, whose name gives its key: `VOICEFED_SERVER_LISTEN` is
`listen`. Click's automatic variables are not used, since they would also answer for `--yes`.
"""

import os
from collections.abc import Iterator
from enum import StrEnum
from functools import partial
from pathlib import Path

import click
import typer

from voicefed.errors import VoicefedError
from voicefed.files import TOML_FIX, read_toml, reading
from voicefed.manifest.problems import quoted

PREFIXES = ("VOICEFED_SERVER_", "VOICEFED_CLIENT_", "VOICEFED_DASHBOARD_")
FORMAT = 1


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def configurable(app: typer.Typer, variable: str) -> click.Command:
    """The app, with `--config` on each command that has a setting. `variable` stands in for it."""
    program = typer.main.get_command(app)
    commands = [program, *getattr(program, "commands", {}).values()]
    known = {key: parameter for command in commands for key, parameter in _settings(command)}
    option = typer.core.TyperOption(
        param_decls=["--config"],
        metavar="FILE",
        envvar=variable,
        show_envvar=True,
        is_eager=True,
        expose_value=False,
        callback=partial(_apply, known),
        help="A TOML file of settings. Flags and variables outrank it.",
    )
    for command in commands:
        if any(_settings(command)):
            command.params.append(option)
    return program


def without_settings() -> dict[str, str]:
    """The environment for a simulation's processes, which must keep out of a real deployment."""
    return {name: value for name, value in os.environ.items() if not name.startswith(PREFIXES)}


def read_settings(path: Path, known: dict[str, click.Parameter]) -> dict[str, str]:
    """Each value as it would be typed. All are checked, whichever command is running."""
    with reading(path, "the settings", TOML_FIX):
        table = read_toml(path)
    if table.pop("format", FORMAT) != FORMAT:
        raise VoicefedError(f"{path}: its format is not {FORMAT}.\nUpgrade voicefed.")
    if unknown := [key for key in table if key not in known]:
        raise VoicefedError(
            f"{path}: unknown key {', '.join(map(quoted, unknown))}.\n"
            f"The keys are {', '.join(sorted(known))}; the file has no sections."
        )
    settings = {}
    for key, value in table.items():
        try:
            settings[key] = _as_typed(value, known[key].type, path.absolute().parent)
        except click.BadParameter as error:
            raise VoicefedError(
                f"{path}: {key}: {error.message}\nCorrect the value, or remove its line."
            ) from None
    return settings


def _as_typed(value: object, kind: "click.ParamType[object]", folder: Path) -> str:
    wants_text = isinstance(kind, click.Path | click.types.StringParamType)
    if wants_text and not (isinstance(value, str) and value.strip() and min(value) >= " "):
        raise click.BadParameter("it must be one line of text, in quotes.")
    text = str(value).strip()
    if isinstance(kind, click.Path):
        return str(folder / os.path.expanduser(text))  # noqa: PTH111, which raises for ~unknown
    kind.convert(text, None, None)
    return text


def _settings(command: click.Command) -> Iterator[tuple[str, click.Parameter]]:
    for parameter in command.params:
        if isinstance(parameter.envvar, str) and parameter.expose_value:
            yield parameter.envvar.split("_", 2)[2].lower(), parameter


def _apply(
    known: dict[str, click.Parameter], context: click.Context, _: object, file: str | None
) -> None:
    if file and not context.resilient_parsing:
        settings = read_settings(Path(file), known)
        context.default_map = {
            str(parameter.name): settings[key]
            for key, parameter in _settings(context.command)
            if key in settings
        }
