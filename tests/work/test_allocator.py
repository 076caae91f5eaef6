import json
import platform
import subprocess
import sys

import pytest

SCRIPT = """
import json, mmap, pathlib
from bench.work.allocator import keeping_memory

def megabytes():
    return int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE >> 20

def kept():
    block = b"x" * (200 << 20)
    del block
    return megabytes() - start

start = megabytes()
found = {"before": kept()}
with keeping_memory():
    found["inside"] = kept()
found |= {"on leaving": megabytes() - start, "after": kept()}
print(json.dumps(found))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_a_freed_block_stays_in_the_process_only_until_the_end():
    found = json.loads(subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True).stdout)
    assert found.pop("inside") >= 195
    assert max(found.values()) < 10, found
