"""NVIDIA FLARE's simulator with three clients. It has no TLS, and it calls no other machine."""

import json
import shutil
import statistics
from pathlib import Path

from benchmarks.speed.peers.processes import SITES, finish, scratch

ROUNDS = 7  # with each pause, after one to settle
# Seconds between a client's reply and its next request. One that asks before the next round is
# ready waits 0.5 s, so the shortest is seldom the best.
PAUSES = [0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3]


def round_seconds(length: int) -> float:
    """The median round with the best pause. Each client echoes `length` float32 values."""
    with scratch() as folder:
        result = folder / "result.json"
        rounds = {"length": length, "rounds": 1 + ROUNDS, "sites": SITES, "pauses": PAUSES}
        workflow = {"path": "flare_echo.TimeRounds", "args": {**rounds, "result": str(result)}}
        files = {
            "meta.json": {"name": "echo", "deploy_map": {"app": ["@ALL"]}, "min_clients": SITES},
            "app/config/config_fed_server.json": {
                "format_version": 2,
                "workflows": [{"id": "rounds", **workflow}],
                "components": [],
            },
            "app/config/config_fed_client.json": {
                "format_version": 2,
                "executors": [{"tasks": ["train"], "executor": {"path": "flare_echo.Echo"}}],
                "components": [],
            },
        }
        for part in ("config", "custom"):
            (folder / "job/app" / part).mkdir(parents=True)
        shutil.copy(Path(__file__).parent / "peers/flare_echo.py", folder / "job/app/custom")
        for name, content in files.items():
            (folder / "job" / name).write_text(json.dumps(content))
        output = finish(
            *("nvflare", "simulator", "job", "--workspace", "workspace", "--log_config", "ERROR"),
            *("--n_clients", str(SITES), "--threads", str(SITES)),
            folder=folder,
            settings={"HOME": str(folder)},
        )
        if not result.exists():
            raise RuntimeError(f"FLARE's job failed:\n{output[-4000:]}")
        taken = json.loads(result.read_text())
    return float(min(statistics.median(times[1:]) for times in taken))
