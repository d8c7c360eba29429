"""Flags, variables and files, through the commands' own parsers."""

from pathlib import Path

import click
import pytest

from coordinator.databases import PASSWORD, database_options, postgres_url
from federation.federation_rig import everything_in, refusal, succeed
from operations.programs import parse
from voicefed.errors import VoicefedError
from voicefed.operations.settings import without_settings
from voicefed_server.store import open_store
from voicefed_server.store.database import OutageError
from voicefed_server.store.password import url_to_keep


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "settings.toml").write_bytes(text.encode(encoding))
        return ["--config", tmp_path / "settings.toml"]

    return write


@pytest.mark.parametrize(
    ("words", "key"), [("voicefed-server serve", "patience"), ("voicefed-dashboard", "port")]
)
def test_a_flag_outranks_a_variable_which_outranks_the_file(config, words, key):
    words = words.split()
    prefix, file = words[0].upper().replace("-", "_"), config(f"{key} = 1")
    variable = {f"{prefix}_{key.upper()}": "2"}
    assert parse(words)[key] not in (1, 2, 3)
    assert parse([*words, *file])[key] == 1
    assert parse(words, {f"{prefix}_CONFIG": str(file[1])})[key] == 1
    assert parse([*words, *file], variable)[key] == 2
    assert parse([*words, f"--{key}=3", *file], variable)[key] == 3


def test_one_file_serves_every_command_with_paths_from_its_own_folder(config, tmp_path):
    text = 'format = 1\r\ndir = "site"\r\nmanifest = "~/a.csv"\r\nlog_format = "json"\r\n'
    file = config(text, "utf-8-sig")
    run = parse(["voicefed-client", "run", *file])
    assert Path(run["folder"]) == tmp_path / "site"
    assert (Path(run["manifest"]), run["log_format"]) == (Path.home() / "a.csv", "json")
    assert parse(["voicefed-client", "studies", *file])["folder"] == run["folder"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("patients = 5", 'unknown key "patients".\nThe keys are address, database, '),
        ("replace = true", "unknown key"),
        ("[serve]\npatience = 5", "has no sections"),
        ("patience = 0", "patience: 0 is not in the range"),
        ("patience = 1.5", "not a valid integer"),
        ("patience = true", "not a valid integer"),
        ('log_format = "xml"', "not one of"),
        ('dir = ""', "one line of text"),
        ('dir = "C:\\temp"', "one line of text"),
        ("listen = 9443", "one line of text"),
        ("format = 2", "Upgrade"),
        (f"database = postgresql://me:{PASSWORD}@host/db", "line 1"),
    ],
)
def test_a_mistake_is_named_whichever_command_runs(config, text, cause):
    with pytest.raises(VoicefedError, match=cause) as refused:
        parse(["voicefed-server", "runs", *config(text)])
    assert "settings.toml" in str(refused.value)
    assert PASSWORD not in str(refused.value)


def test_no_variable_consents_for_a_person():
    variables = {f"VOICEFED_CLIENT_{name}": "1" for name in ("YES", "APPROVE_YES", "REPLACE")}
    assert not parse(["voicefed-client", "approve", "0" * 12], variables)["yes"]
    assert not parse(["voicefed-client", "enroll", "a.invitation"], variables)["replace"]
    with pytest.raises(click.UsageError):
        parse(["voicefed-client", "run"])


def test_a_simulation_inherits_no_setting(monkeypatch):
    monkeypatch.setenv("VOICEFED_SERVER_DATABASE", "postgresql://real/real")
    assert [name for name in without_settings() if name.startswith("VOICEFED_SERVER")] == []
    assert "VOICEFED_CACHE" in without_settings()


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://me:{PASSWORD}@127.0.0.1/db",
        f"postgresql://me:a/b#{PASSWORD}@127.0.0.1/db",
        f"postgresql://me:[{PASSWORD}@127.0.0.1/db",
        f"postgresql://me@127.0.0.1/db?password={PASSWORD}",
    ],
)
def test_a_password_in_the_url_is_refused_without_being_repeated(url):
    with pytest.raises(VoicefedError, match="--database-password-file") as refused:
        url_to_keep(url, None)
    assert PASSWORD not in str(refused.value)


@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [("", 0o600, "one line"), (f"a\n{PASSWORD}", 0o600, "one line"), (PASSWORD, 0o644, "chmod")],
)
def test_an_empty_or_public_password_file_is_refused(tmp_path, content, mode, cause):
    (tmp_path / "password").write_text(content)
    (tmp_path / "password").chmod(mode)
    with pytest.raises(VoicefedError, match=cause) as refused:
        url_to_keep("postgresql://me@127.0.0.1/db", tmp_path / "password")
    assert PASSWORD not in str(refused.value)


def test_the_password_stays_in_its_file_and_is_read_at_each_connection(tmp_path):
    file, folder = tmp_path / "a pass+word&file", tmp_path / "coordinator"
    with postgres_url() as url:
        options = database_options(url, file)
        succeed("server", "init", "--address", "localhost", "--dir", folder, *options)
        assert PASSWORD.encode() not in everything_in(folder)
        store = open_store(folder)
        for wrong in (f"{PASSWORD}2", ""):
            file.write_text(wrong)
            store.database.engine.dispose()
            with pytest.raises(OutageError) as refused:
                store.runs()
            assert PASSWORD not in str(refused.value)
        assert str(file) in refusal("server", "runs", "--dir", folder)
        file.write_text(f"{PASSWORD}\r\n", encoding="utf-8-sig")
        assert store.runs() == []
        store.database.engine.dispose()
