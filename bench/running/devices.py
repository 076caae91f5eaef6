"""Choosing the device."""

import ctypes
import re
import sys

from bench.core import BadInput


def choose_device(wanted: str = "auto") -> str:
    """`cpu`, `cuda` or `cuda:N`."""
    if not (match := re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", wanted)):
        raise BadInput(f"--device {wanted}: the choices are auto, cpu, cuda and cuda:N")
    if wanted == "cpu":
        return wanted
    if wanted == "auto":
        return "cuda" if _gpus() else "cpu"
    if int(match[1] or 0) >= _gpus():
        raise BadInput(f"--device {wanted}: torch finds {_gpus()} CUDA devices here")
    return wanted


def _gpus() -> int:
    try:  # With no driver there is no need to wait for torch, which a cached run never imports.
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
