"""Torch's global switches, which a user's script or plug-in may have set, and which would change scores."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import backends

_cudnn: Any = backends.cudnn
_mkldnn: Any = backends.mkldnn
_OPERATIONS = (_cudnn.conv, _cudnn.rnn, backends.cuda.matmul, _mkldnn.conv, _mkldnn.matmul)


@contextmanager
def standard_torch() -> Iterator[None]:
    """Full float32 and repeatable cuDNN kernels, with gradients on, outside inference mode and autocast."""
    before = [operation.fp32_precision for operation in _OPERATIONS], _cudnn.benchmark, _cudnn.deterministic
    _switch(["ieee"] * len(_OPERATIONS), benchmark=False, deterministic=True)
    try:
        with (
            torch.inference_mode(False),
            torch.autocast("cpu", enabled=False),
            torch.autocast("cuda", enabled=False),
        ):
            yield
    finally:
        _switch(*before)


def _switch(precisions: list[str], benchmark: bool, deterministic: bool) -> None:
    # Torch has an older set of switches too, which raise when read unless they agree with the newer set.
    # So they are kept in step and never read, which rules out `cudnn.flags`.
    convolution, _, matmul, _, cpu_matmul = precisions
    _cudnn.allow_tf32 = convolution == "tf32"
    torch.set_float32_matmul_precision(
        "medium" if cpu_matmul == "bf16" else "high" if matmul == "tf32" else "highest"
    )
    for operation, precision in zip(_OPERATIONS, precisions, strict=True):
        operation.fp32_precision = precision
    _cudnn.benchmark, _cudnn.deterministic = benchmark, deterministic
