"""Stage 1's forward and backward passes as CUDA graphs.

At 16 images a GPU finishes each kernel before Python has launched the next. A graph launches all
of a pass's kernels at once, on tensors at fixed addresses. The loss and the optimiser stay eager.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmaction.models import BaseHead
from mmaction.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor, nn
from torch.func import functional_call

from mmreswvl.errors import InputError
from mmreswvl.models import CLIPPromptRecognizer, FramePhaseRecognizer

WARM_UP_STEPS = 3


class _Capture:
    """A recognizer's passes from inputs to logits and back, for one shape of batch.

    torch's `make_graphed_callables` would run the backward pass under autocast, lose accumulated
    gradients, and in most releases fail when the loader's thread pins memory meanwhile.
    """

    def __init__(self, model: nn.Module, inputs: Tensor) -> None:
        self.weights = {name: w for name, w in model.named_parameters() if w.requires_grad}
        self.inputs = inputs.clone()
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        gc.collect()  # An older graph that was freed during this capture would break it.
        stream = torch.cuda.Stream()
        options: dict[str, Any] = {"stream": stream, "capture_error_mode": "thread_local"}
        with _leaving_no_trace(model, inputs.device):
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):  # cuDNN and cuBLAS set themselves up on first use.
                for _ in range(WARM_UP_STEPS):
                    logits, twins = self._run_forward(model)
                    _run_backward(logits, torch.zeros_like(logits), twins)
            torch.cuda.current_stream().wait_stream(stream)
            del logits, twins

            with torch.cuda.graph(self.forward, **options):
                logits, twins = self._run_forward(model)
            self.logits, self.logits_gradient = logits.detach(), torch.zeros_like(logits)
            with torch.cuda.graph(self.backward, pool=self.forward.pool(), **options):
                _run_backward(logits, self.logits_gradient, twins)
        self.gradients = [twin.grad for twin in twins]

    def _run_forward(self, model: nn.Module) -> tuple[Tensor, list[Tensor]]:
        """Run on twins that share the weights' memory, but not their gradients or their stream."""
        twins = {name: weight.detach().requires_grad_() for name, weight in self.weights.items()}
        up_to_logits = {"stage": "head"} if isinstance(model, CLIPPromptRecognizer) else {}
        device = self.inputs.device.type
        # A replay must cast the weights anew, so no cast may come from autocast's cache.
        with torch.autocast(device, enabled=torch.is_autocast_enabled(device), cache_enabled=False):
            logits = functional_call(model, twins, (self.inputs,), up_to_logits)
        return logits, list(twins.values())

    def replay(self, inputs: Tensor) -> Tensor:
        for weight in self.weights.values():
            if weight.grad is not None:  # It is being accumulated, and may lie in a graph's memory.
                weight.grad = weight.grad.clone()
        self.inputs.copy_(inputs)
        return _Replay.apply(self, *self.weights.values())


class _Replay(torch.autograd.Function):
    """Both graphs as one step of autograd."""

    @staticmethod
    def forward(ctx: Any, capture: _Capture, *weights: Tensor) -> Tensor:
        ctx.capture = capture
        capture.forward.replay()
        return capture.logits.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        ctx.capture.logits_gradient.copy_(gradient)
        ctx.capture.backward.replay()
        # Autograd adopts a detached tensor as `grad` without a copy.
        return None, *(None if g is None else g.detach() for g in ctx.capture.gradients)


def _run_backward(logits: Tensor, gradient: Tensor, weights: list[Tensor]) -> None:
    with torch.autocast(logits.device.type, enabled=False):  # As in an eager step.
        logits.backward(gradient, inputs=weights)


@contextmanager
def _leaving_no_trace(model: nn.Module, device: torch.device) -> Iterator[None]:
    """Put back batch norm's statistics and the random generators."""
    before = [buffer.clone() for buffer in model.buffers()]
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        yield
    for buffer, value in zip(model.buffers(), before, strict=True):
        buffer.copy_(value)


class _GraphedForward:
    """A recognizer's `forward`, replayed for training batches of the first one's shape."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.eager: Callable[..., Any] = model.forward
        self.modules = list(model.modules())
        self.tensors = [*model.parameters(), *model.buffers()]
        self.shape: torch.Size | None = None
        self.capture: _Capture | None = None
        self.captured_state: object = None

    def __call__(
        self, inputs: Tensor, data_samples: Any = None, mode: str = "tensor", **options: Any
    ) -> Any:
        is_training = mode == "loss" and self.model.training and torch.is_grad_enabled()
        if not is_training or self.shape not in (None, inputs.shape):
            return self.eager(inputs, data_samples, mode=mode, **options)
        state = self._state()
        if self.capture is None or state != self.captured_state:
            self.capture = None  # Its memory is needed for the next.
            self.capture = _capture_or_explain(self.model, inputs)
            self.shape, self.captured_state = inputs.shape, state
        return self.model.cls_head.loss_by_feat(self.capture.replay(inputs), data_samples)

    def _state(self) -> object:
        """What a graph takes for granted, and a hook that freezes or swaps layers may change."""
        modes = [module.training for module in self.modules]
        return modes, [(tensor.data_ptr(), tensor.requires_grad) for tensor in self.tensors]


def _capture_or_explain(model: nn.Module, inputs: Tensor) -> _Capture:
    try:
        return _Capture(model, inputs)
    except RuntimeError as error:
        first = error
        while isinstance(first.__context__, RuntimeError):  # Ending a broken capture fails too.
            first = first.__context__
        cause = str(first).partition("\n")[0]
        raise InputError(
            f"this model could not be captured as a CUDA graph ({cause}). The GPU may now be "
            "unusable for this process; start again with stage1.cuda_graphs=False"
        ) from error


@HOOKS.register_module()
class CudaGraphsHook(Hook):
    """Trains on graphs. They are captured in the first step, when all weights have been loaded."""

    def before_run(self, runner: Runner) -> None:
        if obstacle := _obstacle(runner):
            raise InputError(f"CUDA graphs do not work {obstacle}; set stage1.cuda_graphs=False")

    def before_train(self, runner: Runner) -> None:
        runner.model.forward = _GraphedForward(runner.model)

    def after_train(self, runner: Runner) -> None:
        del runner.model.forward


def _obstacle(runner: Runner) -> str | None:
    model = runner.model
    if runner.distributed:
        return "with a launcher or several processes"
    if runner.cfg.get("activation_checkpointing"):
        return "with activation_checkpointing"
    if type(model) not in (CLIPPromptRecognizer, FramePhaseRecognizer):
        return f"with {type(model).__name__}"
    if hasattr(model, "neck") or type(model.cls_head).loss is not BaseHead.loss:
        return "with a neck, or a head that has its own `loss`"
    return None
