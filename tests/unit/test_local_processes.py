"""The executor of a study's local workers."""

import os
import time

import numpy as np

from hydroenv.studies.local_processes import LocalProcesses


def test_a_worker_that_grows_as_by_an_import_of_pytorch_is_not_taken_for_leaking():
    def grow():
        os.kept = np.ones(60_000_000)
        time.sleep(1.1)  # loky looks at a worker's memory at most once a second.

    with LocalProcesses() as processes:
        first_worker = processes.submit(os.getpid).result()
        processes.submit(grow).result()
        assert processes.submit(os.getpid).result() == first_worker
