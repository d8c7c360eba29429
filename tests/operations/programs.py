"""What a command line would give its command, which is not run."""

import os
from importlib import import_module
from unittest.mock import patch

import click

from voicefed.operations.settings import without_settings


def parse(words, variables=None):
    name, *words = map(str, words)
    cli = import_module(f"{name.replace('-', '_')}.cli")
    with patch.object(cli, "run_app") as run_app:
        cli.main()
    (command,) = run_app.call_args.args
    if isinstance(command, click.Group):
        command = command.commands[words.pop(0)]
    with patch.dict(os.environ, without_settings() | (variables or {}), clear=True):
        return command.make_context(name, words).params
