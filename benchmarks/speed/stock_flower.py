"""Flower as it is deployed: a SuperLink and three SuperNodes, with TLS and node authentication."""

import json
import socket
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from subprocess import Popen
from typing import Any

import tomli_w
from benchmarks.speed.peers.processes import SITES, finish, scratch, started
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from voicefed.federation.wire import Address, free_address
from voicefed.simulation.processes import THREAD_VARIABLES, cores

ROUNDS = 3  # after one to warm up
OFFLINE = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def round_seconds(length: int) -> float:
    """The median round that sends `length` float32 values to each site and sums their echoes."""
    config = {"length": length, "rounds": 1 + ROUNDS}
    result = run_app("flower_echo:server", "flower_echo:client", config)
    return float(statistics.median(result["seconds"][1:]))


def run_app(
    server: str,
    client: str,
    config: Mapping[str, str | int],
    *,
    node_configs: Sequence[str] = ("",) * SITES,
    settings: Mapping[str, str] = {},
    on_line: Callable[[str], None] = lambda line: None,
) -> Any:
    """Deploy, run two apps of `peers`, and return the JSON they write to the file `result`."""
    with scratch() as folder, ExitStack() as running:
        address, result = free_address(), folder / "result.json"
        _write_certificate(folder, address)
        config = {**config, "sites": SITES, "result": str(result)}
        _write_app(folder / "app", {"serverapp": server, "clientapp": client}, config)
        link = {"address": str(address), "root-certificates": str(folder / "link.pem")}
        (folder / "user").mkdir()
        (folder / "user/config.toml").write_text(
            tomli_w.dumps({"superlink": {"default": "bench", "bench": link}})
        )

        def home(name: str) -> dict[str, str]:
            return {**OFFLINE, **settings, "FLWR_HOME": str(folder / name)}

        def serve(name: str, threads: int, *command: str | Path) -> Popen[str]:
            own = home(name) | dict.fromkeys(THREAD_VARIABLES, str(threads))
            log = folder / f"{name}.log"
            return running.enter_context(started(*command, folder=folder, settings=own, log=log))

        def failure() -> RuntimeError:
            logs = sorted(folder.glob("*.log"))
            return RuntimeError("\n".join(f"{f.name}:\n{f.read_text()[-1500:]}" for f in logs))

        def wait_for(process: Popen[str], port: Address) -> None:
            while not _is_open(port):
                if process.poll() is not None:
                    raise failure()
                time.sleep(0.05)

        superlink = serve(
            *("link", cores(), "flower-superlink", "--enable-supernode-auth"),
            *("--host", address.host, "--port", str(address.port)),
            *("--ssl-certfile", folder / "link.pem", "--ssl-keyfile", folder / "link.key"),
            *("--ssl-ca-certfile", folder / "link.pem"),
        )
        wait_for(superlink, address)
        nodes = []
        for number, node_config in enumerate(node_configs):
            key, own = folder / f"node-{number}.key", free_address()
            public = _write_key(key, PrivateFormat.OpenSSH).public_key()
            known = key.with_suffix(".pub")
            known.write_bytes(public.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH))
            finish("flwr", "supernode", "register", known, folder=folder, settings=home("user"))
            node = serve(
                *(key.stem, max(1, cores() // SITES), "flower-supernode"),
                *("--superlink", str(address), "--root-certificates", folder / "link.pem"),
                *("--auth-supernode-private-key", key, "--node-config", node_config),
                *("--host", own.host, "--port", str(own.port)),
            )
            nodes.append((node, own))
        for node, own in nodes:
            wait_for(node, own)

        command = ("flwr", "run", "app", "--stream")
        with started(*command, folder=folder, settings=home("user")) as run:
            assert run.stdout
            with (folder / "run.log").open("w") as log:
                for line in run.stdout:
                    log.write(line)
                    on_line(line.rstrip())
        if not result.exists():
            raise failure()
        return json.loads(result.read_text())


def _write_app(folder: Path, parts: Mapping[str, str], config: Mapping[str, str | int]) -> None:
    components = {role: f"benchmarks.speed.peers.{name}" for role, name in parts.items()}
    app = {"publisher": "voicefed", "components": components, "config": config}
    project = {"name": "bench", "version": "1.0.0", "description": "A peer", "dependencies": []}
    folder.mkdir()
    (folder / "pyproject.toml").write_text(
        tomli_w.dumps({"project": project, "tool": {"flwr": {"app": app}}})
    )


def _write_key(path: Path, form: PrivateFormat) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP384R1())
    path.write_bytes(key.private_bytes(Encoding.PEM, form, NoEncryption()))
    return key


def _write_certificate(folder: Path, address: Address) -> None:
    key, now = _write_key(folder / "link.key", PrivateFormat.PKCS8), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=SuperLink"), timedelta(days=1)
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address.host))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(hosts, critical=False)
        .sign(key, hashes.SHA256())
    )
    (folder / "link.pem").write_bytes(certificate.public_bytes(Encoding.PEM))


def _is_open(address: Address) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0
