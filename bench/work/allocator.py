"""Keeping freed memory in the process while a model runs.

glibc hands a large block back to the kernel as soon as it is freed. A network frees its activations after
every pass, so on a CPU up to a third of its time goes on the page faults of getting them again.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# The parameters of mallopt(3).
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}
# Once set, the thresholds no longer adapt, so they go back to the values that adapting ends at.
_USUAL = {_MMAP_MAX: 65536, _MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 64 << 20}


@contextmanager
def keeping_memory() -> Iterator[None]:
    """Freed blocks are reused until the end, and only then returned. Other C libraries are left alone."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for setting in _KEEPING.items():
        libc.mallopt(*setting)
    try:
        yield
    finally:
        for setting in _USUAL.items():
            libc.mallopt(*setting)
        libc.malloc_trim(0)
