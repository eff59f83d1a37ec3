"""Running the real hosts, by the commands in the guides."""

import os
import re
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from monai_ccv.cli import main

DOCS = Path(__file__).resolve().parents[2] / "docs"


def need(present, why):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


def blocks(page, language):
    text = (DOCS / f"{page}.md").read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def line(page, start):
    """The one command on a page that starts so."""
    lines = "".join(blocks(page, "sh")).splitlines()
    [found] = [one for one in lines if one.startswith(start)]
    return found


def shell(command, status=0):
    done = subprocess.run(["bash", "-ec", command], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def here(command):
    """Run a `monai-ccv` line in this process, which spares the imports."""
    with pytest.raises(SystemExit) as ending:
        main(command.split()[1:])
    return ending.value.code


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, port):
    """A server, from when it listens on loopback. What it said is shown if the test fails."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(["bash", "-c", f"exec {command}"], stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 240
            while not _listening(port):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            yield process
        finally:
            process.terminate()
            process.wait(60)
            log.seek(0)
            print(log.read()[-3000:])


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
