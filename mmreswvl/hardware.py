"""What this machine's CPU can do."""

import platform

import torch


def has_fast_bfloat16() -> bool:
    """Whether the CPU has bfloat16 instructions. Emulated, it is far slower than float32."""
    if not torch.backends.mkldnn.is_available():  # torch's quick bfloat16 kernels are oneDNN's.
        return False
    if platform.machine().lower() in ("aarch64", "arm64"):
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    # On x86, oneDNN's answer would count its emulation too.
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
