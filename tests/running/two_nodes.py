"""Runs `bench ARGUMENTS --ray` on a real two-node cluster, whose workers cannot see the working directory.

It must be started in namespaces of its own. When a plug-in creates the file that LOSE_NODE names, the
second node is killed.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

ADDRESS = "127.0.0.1:6399"
RAY = str(Path(sys.executable).with_name("ray"))
os.environ |= {"RAY_USAGE_STATS_ENABLED": "0"}
os.environ |= {
    "PYTHONUNBUFFERED": "1",
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_initial_delay_ms": "0",
}


def start_node(*words):
    """With an empty folder mounted over the working directory."""
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && cd / && exec "$@"', Path.cwd()]
    sizes = ["--num-cpus=1", "--num-gpus=0", "--object-store-memory=200000000", "--node-ip-address=127.0.0.1"]
    command = [*hide, RAY, "start", "--block", *sizes, *words]
    node = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
    next(line for line in node.stdout if "runtime started" in line)
    return node


subprocess.run([RAY, "get-auth-token", "--generate"], check=True, capture_output=True)
head = start_node("--head", "--port=6399", "--include-dashboard=false")
second = start_node(f"--address={ADDRESS}")
run = subprocess.Popen([sys.executable, "-m", "bench", *sys.argv[1:], "--ray", ADDRESS])
while run.poll() is None:
    if second.poll() is None and Path(os.environ["LOSE_NODE"]).exists():
        os.killpg(second.pid, signal.SIGKILL)
        second.wait()
        print("killed a node", flush=True)
    time.sleep(0.05)
sys.exit(run.returncode)
