"""Running a command in namespaces of its own: mounts that nobody else sees, and no network but loopback."""

import shutil
import subprocess

import pytest

# The command is process 1 of its own namespace, so nothing that it starts outlives it.
_UNSHARE = [
    "unshare",
    "--map-root-user",
    "--net",
    "--mount",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
]
_WITH_LOOPBACK = ["sh", "-c", 'ip link set lo up && "$@"', "sh"]


def isolated(command, timeout=400, **more):
    """Skips the test where the system has no such namespaces. It is never run without them."""
    if (
        not shutil.which("unshare")
        or subprocess.run([*_UNSHARE, *_WITH_LOOPBACK, "true"], capture_output=True).returncode
    ):
        pytest.skip("this needs unshare and ip, and the right to make namespaces")
    words = [*_UNSHARE, *_WITH_LOOPBACK, *map(str, command)]
    return subprocess.run(words, capture_output=True, text=True, timeout=timeout, **more)
