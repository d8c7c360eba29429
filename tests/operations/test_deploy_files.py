"""The commands and settings in `deploy/` and its manual exist in the product."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from operations.programs import parse

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
IMAGE = dict(re.findall(r"(VOICEFED_\w+)=(\S+)", (DEPLOY / "Dockerfile").read_text()))
SERVICES = {
    name: service
    for file in DEPLOY.glob("*/compose.yaml")
    for name, service in yaml.safe_load(file.read_text())["services"].items()
}


def takes(words, variable, value, others):
    """Does the variable change what this command is given?"""
    without = others | {variable: ""}
    try:
        return parse(words, others | {variable: value}) != parse(words, without)
    except Exception as error:
        return "Missing" in type(error).__name__


@pytest.mark.parametrize("name", ["coordinator", "dashboard", "site"])
def test_a_containers_commands_parse_and_take_each_variable(name):
    service = SERVICES[name]
    program = service["command"][0]
    prefix = program.upper().replace("-", "_")
    own = {key: value for key, value in service["environment"].items() if value}
    variables = {key: value for key, value in IMAGE.items() if key.startswith(prefix)} | own
    commands = [service["command"], service["healthcheck"]["test"][1:]]
    commands += [[program, "init"]] * (name == "coordinator")
    for words in commands:
        assert parse(words, variables)
    for variable, value in variables.items():
        assert any(takes(words, variable, value, variables) for words in commands), variable


def test_every_secret_is_a_mounted_file_and_no_other_port_is_published():
    for service in SERVICES.values():
        for key, value in service.get("environment", {}).items():
            if re.search("PASSWORD|SECRET|TEAM", key):
                assert value.removeprefix("/run/secrets/") in service["secrets"]
    assert {name for name in SERVICES if "ports" in SERVICES[name]} == {"coordinator", "proxy"}
    assert SERVICES["site"]["volumes"][-1]["read_only"]
    port = parse(["voicefed-dashboard"])["port"]
    assert f"reverse_proxy dashboard:{port}" in (DEPLOY / "coordinator/Caddyfile").read_text()


@pytest.mark.parametrize("name", ["server", "client", "dashboard"])
def test_a_units_commands_parse_with_the_example_settings(name, tmp_path):
    example = (DEPLOY / "systemd" / "etc" / f"{name}.toml").read_text()
    (tmp_path / f"{name}.toml").write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", example))
    for unit in (f"voicefed-{name}.service", "voicefed-health@.service"):
        text = (DEPLOY / "systemd" / "units" / unit).read_text().replace("%i", name)
        (line,) = re.findall("(?m)^ExecStart=/opt/voicefed/bin/(.*)", text)
        folder = parse(line.replace("/etc/voicefed", str(tmp_path)).split())["folder"]
        assert re.fullmatch(r"/var/lib/voicefed-\w+/\w+", str(folder))


@pytest.mark.parametrize("page", ["deploy", "coordinator", "site", "install"])
def test_the_manuals_commands_parse(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL)
    lines = re.findall(r"(?m)(?:^|(?<!-u) )(voicefed-(?:server|client) \w.*)", "".join(blocks))
    assert lines
    for line in lines:
        words = shlex.split(line, comments=True)
        assert parse(words, {"VOICEFED_SERVER_ADDRESS": "a", "VOICEFED_CLIENT_MANIFEST": "a"})
