"""Runs a suite on a local Ray cluster, and prints as JSON what the run and its units cost."""

import json
import pickle
import sys
import time

import bench
from bench.running.cluster import Cluster

measured = {"units": 0, "sent": 0, "returned": 0}
execute = Cluster.execute


def weighed(values, total):
    for value in values:
        measured[total] += len(pickle.dumps(value))
        yield value


def watched(cluster, work, units):
    """The driver's time is counted from the first result, when the cluster has started."""
    start = None
    for result in weighed(execute(cluster, work, weighed(units, "sent")), "returned"):
        start = start or time.process_time()
        measured["units"] += isinstance(result, int)
        yield result
    measured["driver"] = time.process_time() - start


Cluster.execute = watched
started = time.perf_counter()
bench.run(sys.argv[1], out=sys.argv[2], cache=sys.argv[3], ray="local", device="cpu")
print(json.dumps(measured | {"seconds": time.perf_counter() - started}))
