"""For torchrun: SCANS OUTPUT CASE. The worker that takes CASE is killed."""

import os
import signal
import sys

from tests.runs.helpers import Threshold, run

scans, output, fatal = sys.argv[1:]
run(
    scans,
    output,
    Threshold(before=lambda name: name == fatal and os.kill(os.getpid(), signal.SIGKILL)),
)
