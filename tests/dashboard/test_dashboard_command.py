import os
import socket
import subprocess
import sys

from voicefed_server.store import create_store


def refusal(*arguments, **variables):
    command = [sys.executable, "-m", "voicefed_dashboard", "--no-open", *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | variables, timeout=120
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert "Traceback" not in done.stderr
    return done.stderr


def test_a_missing_folder_is_named_and_not_made(tmp_path):
    message = refusal(VOICEFED_SERVER_DIR=str(tmp_path / "absent"))
    assert f"{tmp_path / 'absent'}: no coordinator here" in message
    assert "--dir" in message
    assert not (tmp_path / "absent").exists()


def test_a_taken_port_is_named_with_the_fix(tmp_path):
    create_store(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = refusal("--dir", tmp_path, "--port", port)
    assert f"127.0.0.1:{port}: Address already in use." in message
    assert "--port" in message
