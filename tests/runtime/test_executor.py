import os
import signal

import distributed
import numpy as np
import pytest

import homotopy_ml as hml


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_that_loses_a_worker_gives_the_same_points():
    model = hml.load_model("chy:9")
    killed_addresses = []
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        process_ids = client.run(os.getpid)

        def kill_a_busy_worker(_):
            if killed_addresses:
                return
            busy_addresses = [address for address, tasks in client.processing().items() if tasks]
            if busy_addresses:
                os.kill(process_ids[busy_addresses[0]], signal.SIGKILL)
                killed_addresses.append(busy_addresses[0])

        result = hml.ml_degree(model, seed=1, scheduler=cluster.scheduler_address, progress=kill_a_busy_worker)
    assert killed_addresses
    assert (result.degree, result.certified) == (720, 720)
    assert np.array_equal(result.critical_points, hml.ml_degree(model, seed=1, threads=1).critical_points)


def test_a_scheduler_is_an_address_or_a_client():
    with pytest.raises(hml.InputError, match="address or a Dask client"):
        hml.ml_degree(hml.load_model("chy:5"), scheduler=8786)
