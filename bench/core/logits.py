"""Logits from a model, whatever it returns."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.overrides import TorchFunctionMode

from .errors import BadInput

Normalize = tuple[Sequence[float], Sequence[float]]
_SQUASHES = {"softmax", "log_softmax", "logsoftmax", "sigmoid"}
_RESHAPES = ("View", "Reshape", "Squeeze", "Unsqueeze", "Select", "Slice", "Clone", "ToCopy")
_LOGIT_NAMES = ("logits", "logit", "out", "output", "pred", "scores")


class AsLogits(nn.Module):
    """Wraps `module`, without copying it, to map images [N, C, H, W] in 0..1 to float32 logits [N, classes].

    It normalises by (mean, std), picks the logits out of a tuple, dict or object, reads them from before a
    final softmax, log-softmax or sigmoid, makes one logit z into (−z/2, z/2), and puts the model's output
    `order[k]` in column k. `example` is images on the model's device. The wrapper can be trained.
    """

    mean: Tensor | None
    std: Tensor | None
    order: Tensor | None

    def __init__(
        self,
        module: nn.Module,
        example: Tensor,
        *,
        normalize: Normalize | None = None,
        order: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        self.module = module
        self.training = module.training
        self.dtype = next((p.dtype for p in module.parameters() if p.is_floating_point()), torch.float32)
        for name, values in zip(("mean", "std"), normalize or (None, None), strict=True):
            constant = None if values is None else example.new_tensor(values, dtype=torch.float32)
            self.register_buffer(name, constant if constant is None else constant.view(-1, 1, 1), False)
        self.register_buffer(
            "order", None if order is None else torch.tensor(order).to(example.device), False
        )

        images = probe_images(example)
        given, self.alters_input = images.clone(), False
        with _Squashes() as seen:
            outputs = self._try(given)
        self.alters_input = not torch.equal(given, images)
        if outputs.shape[:1] != images.shape[:1] or sum(size > 1 for size in outputs.shape[1:]) > 1:
            raise BadInput(
                f"the model returns shape {list(outputs.shape)} for {len(images)} images, "
                "not one row of class scores for each"
            )
        self.width = outputs[0].numel()
        self.outputs = max(self.width, 2)
        """The number of logits that `forward` gives."""
        self.squashed = seen.source(outputs) is not None
        self.probabilities = False
        if not self.squashed and bool(((outputs >= 0) & (outputs <= 1)).all()):
            rows = outputs.reshape(-1, self.width)
            self.probabilities = _sum_to_one(rows) if self.width > 1 else self._gives_one_probability(images)
        if order is not None and len(order) != self.outputs:
            raise BadInput(f"the model has {self.width} outputs, but there are {len(order)} classes")

    def forward(self, images: Tensor) -> Tensor:
        logits = self._unsquashed(images) if self.squashed else self._outputs(images)
        logits = logits.reshape(-1, self.width).float()
        if self.probabilities and self.width == 1:
            logits = logits.logit(torch.finfo(torch.float32).eps)
        elif self.probabilities:
            # No one softmax made them (an average of several, say). Their logarithms are logits too.
            logits = logits.clamp_min(torch.finfo(torch.float32).tiny).log()
        if self.width == 1:
            logits = torch.cat([logits * -0.5, logits * 0.5], 1)
        return logits if self.order is None else logits.index_select(1, self.order)

    def _outputs(self, images: Tensor) -> Tensor:
        if self.mean is not None and self.std is not None:
            images = (images - self.mean) / self.std
        if self.alters_input:
            images = images.clone()
        if self.dtype != torch.float32:
            images = images.to(self.dtype)
        return _pick(self.module(images))

    def _unsquashed(self, images: Tensor) -> Tensor:
        if isinstance(images, fx.Proxy):
            return _traced_source(self._outputs(images))
        with _Squashes(len(images) * self.width) as seen:
            outputs = self._outputs(images)
        source = seen.source(outputs)
        # A model may apply its softmax in eval mode only.
        return outputs if source is None else source

    def _gives_one_probability(self, images: Tensor) -> bool:
        """Whether autograd saw a final sigmoid or softmax that `_Squashes` could not, as in TorchScript."""
        with torch.enable_grad():
            node: Any = self._try(images.clone().requires_grad_().clone()).grad_fn
        while type(node).__name__.startswith(_RESHAPES):
            node = node.next_functions[0][0]
        return type(node).__name__.startswith(("Sigmoid", "Softmax"))

    def _try(self, images: Tensor) -> Tensor:
        """The model's outputs in eval mode, leaving its mode flags as they were."""
        modes = [(part, part.training) for part in self.module.modules()]
        try:
            self.module.eval()
            with torch.set_grad_enabled(images.requires_grad):
                return self._outputs(images)
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, ValueError, TypeError, AssertionError, IndexError) as error:
            channels, height, width = images.shape[1:]
            raise BadInput(
                f"the model cannot take images of {channels} channels, {height} high and {width} wide: "
                f"{error}"
            ) from error
        finally:
            for part, training in modes:
                part.training = training


def probe_images(example: Tensor) -> Tensor:
    """[2, C, H, W] to try a model on: the first of `example`, and fixed noise in case that one is blank."""
    noise = torch.rand(example[:1].shape, generator=torch.Generator().manual_seed(0))
    return torch.cat([example[:1].detach().float(), noise.to(example.device)])


def _pick(outputs: Any) -> Any:
    """The part of a model's result that is named as logits, or else its first."""
    if isinstance(outputs, Tensor | fx.Proxy):
        return outputs
    named = outputs if isinstance(outputs, Mapping) else {n: getattr(outputs, n, None) for n in _LOGIT_NAMES}
    if isinstance(outputs, tuple | list):
        parts = list(outputs)
    else:
        parts = list((outputs if isinstance(outputs, Mapping) else getattr(outputs, "__dict__", {})).values())
    for part in [*map(named.get, _LOGIT_NAMES), *parts]:
        if isinstance(part, Tensor | fx.Proxy | tuple | list | Mapping):
            return _pick(part)
    raise BadInput(f"the model returns a {type(outputs).__name__} that holds no tensor of logits")


def _sum_to_one(rows: Tensor) -> bool:
    slack = max(1e-5, 4 * torch.finfo(rows.dtype).eps) if rows.is_floating_point() else 0
    return bool(((rows.sum(1) - 1).abs() <= slack).all())


class _Squashes(TorchFunctionMode):
    """Notes what goes into each softmax or sigmoid of `size` values, in any model, traceable or not."""

    def __init__(self, size: int | None = None) -> None:
        super().__init__()
        self.size = size
        self.calls: list[tuple[Tensor, Tensor]] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if getattr(func, "__name__", "") in _SQUASHES and self.size in (None, result.numel()):
            self.calls.append((args[0] if args else kwargs["input"], result))
        return result

    def source(self, outputs: Tensor) -> Tensor | None:
        """The input of the call whose result `outputs` is, however reshaped."""
        for source, result in self.calls:
            if result.data_ptr() == outputs.data_ptr() and result.numel() == outputs.numel():
                return source
        return None


def _traced_source(outputs: Any) -> Any:
    """`_Squashes.source` while fx traces: step back over the reshapes, then over the softmax itself."""
    node, root = outputs.node, outputs.tracer.root

    def name(node: fx.Node) -> str:
        target = type(root.get_submodule(node.target)) if node.op == "call_module" else node.target
        return getattr(target, "__name__", str(target)).lower()

    while name(node) not in _SQUASHES:
        node = node.all_input_nodes[0]
    return outputs.tracer.proxy(node.all_input_nodes[0])
