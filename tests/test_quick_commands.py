"""Help and listings start quickly because of what they do not import."""

import subprocess
import sys
from importlib import import_module

import click
import pytest
import typer

from voicefed_server.store import create_store

HEAVY = {"torch", "flwr", "numpy", "pandas", "streamlit", "alembic", "pydantic", "rich"}


@pytest.mark.parametrize(
    "words",
    [
        *(f"voicefed{side} --help" for side in ("", "_server", "_client", "_dashboard")),
        *(f"voicefed_server {word}" for word in ("runs", "sites", "audit")),
    ],
)
def test_nothing_heavy_is_imported(tmp_path, monkeypatch, words):
    create_store(tmp_path)
    monkeypatch.setenv("VOICEFED_SERVER_DIR", str(tmp_path))
    command = [sys.executable, "-X", "importtime", "-m", *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & HEAVY
    assert ("sqlalchemy" in imported) == ("--help" not in words)


@pytest.mark.parametrize("side", ["", "_server", "_client", "_dashboard"])
def test_help_explains_every_argument_once(side):
    program = typer.main.get_command(import_module(f"voicefed{side}.cli").app)
    for command in getattr(program, "commands", {"": program}).values():
        text = " ".join(command.get_help(click.Context(command)).split())
        for argument in command.params:
            if isinstance(argument, click.Argument):
                assert argument.help, (command.name, argument.name)
                assert text.count(argument.help) == 1
