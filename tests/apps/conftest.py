import ctypes
import os
import shutil
import subprocess
import sys
import uuid
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.apps.hosts import need

if not (find_spec("monailabel") or os.environ.get("CI")):
    collect_ignore_glob = ["test_label_*.py"]


@pytest.fixture
def work(tmp_path, monkeypatch):
    """The folder in which the guides' commands are typed, with this environment active."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("MONAI_LABEL_SESSION_PATH", str(tmp_path / "sessions"))
    return tmp_path


@pytest.fixture
def island(dino):
    """Put this thread, and what it starts, in a new network namespace with only loopback.

    The guides' ports are free there, and a program that listens on every interface is harmless.
    """
    need(shutil.which("ip") and os.geteuid() == 0, "a network namespace needs root and iproute2")
    name, libc = f"ccv-{uuid.uuid4().hex[:8]}", ctypes.CDLL(None, use_errno=True)
    subprocess.run(["ip", "netns", "add", name], check=True)
    try:
        with (
            Path("/proc/thread-self/ns/net").open() as home,
            Path("/run/netns", name).open() as away,
        ):
            assert libc.setns(away.fileno(), 0) == 0
            try:
                subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
                yield
            finally:
                assert libc.setns(home.fileno(), 0) == 0
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)
