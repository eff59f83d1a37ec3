import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.runs.helpers import ROOT, disc, load, run, statuses, write_scans

TORCHRUN = sys.executable, "-m", "torch.distributed.run"
NAMES = [f"case{index:02d}" for index in range(12)]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="signals and namespaces")


@pytest.fixture
def machines():
    """Two network namespaces, joined to each other and to nothing else."""
    if os.geteuid() or not shutil.which("ip"):
        pytest.skip("network namespaces need root and iproute2")
    names = [f"ccv{os.getpid()}{side}" for side in "ab"]

    def ip(words):
        subprocess.run(["ip", *words.split()], check=True)

    try:
        for name in names:
            ip(f"netns add {name}")
        ip(f"-n {names[0]} link add wire type veth peer name wire netns {names[1]}")
        for host, name in enumerate(names, 1):
            ip(f"-n {name} address add 10.77.0.{host}/24 dev wire")
            ip(f"-n {name} link set wire up")
            ip(f"-n {name} link set lo up")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def test_two_machines_give_the_masks_of_one(machines, task, tmp_path, output):
    scans = write_scans(tmp_path / "scans", NAMES)
    (scans / "case05.png").write_bytes(b"broken")
    write_scans(output, ["case06"])
    workers = [
        subprocess.Popen(
            [
                *("ip", "netns", "exec", name, *TORCHRUN, "--nnodes=2", f"--node-rank={rank}"),
                *("--master-addr=10.77.0.1", "-m", "monai_ccv", "segment", scans),
                *("--examples", task.examples, "--output", output),
            ],
            env=os.environ | {"OMP_NUM_THREADS": "1", "MONAI_CCV_CACHE": str(tmp_path / name)},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank, name in enumerate(machines)
    ]
    try:
        said = [worker.communicate(timeout=180)[0] for worker in workers]
    finally:
        for worker in workers:
            worker.terminate()
    shares = [int(re.search(r"(\d+) computed", text)[1]) for text in said]
    assert sum(shares) == 10
    assert min(shares) > 0
    failed = {"case05": "failed", "case06": "failed"}
    assert statuses(output) == dict.fromkeys(NAMES, "done") | failed
    assert (output / "report.html").read_text(encoding="utf-8").count("<article") == len(NAMES)
    for name in set(NAMES) - set(failed):
        assert np.array_equal(load(output / f"{name}.png"), task.outline(scans / f"{name}.png"))


def test_a_rerun_finishes_after_a_worker_is_killed(tmp_path, output):
    scans = write_scans(tmp_path / "scans", NAMES)
    start = *TORCHRUN, "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"
    arguments = "-m", "tests.runs.dying_worker", scans, output, "case08"
    ended = subprocess.run([*start, *arguments], cwd=ROOT, capture_output=True, timeout=180)
    assert b"SIGKILL" in ended.stderr
    left = run(scans, output).job.seen
    assert "case08" in left
    assert len(left) < len(NAMES)
    assert statuses(output) == dict.fromkeys(NAMES, "done")
    for seed, name in enumerate(NAMES, 100):
        assert np.array_equal(load(output / f"{name}.png"), disc(seed)[1])
