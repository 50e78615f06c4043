"""What this machine's CPU can do."""

import platform

import torch


def vector_instructions() -> str | None:
    """The widest set, "AVX2" or "AVX512", of an x86 CPU on which torch has oneDNN."""
    widest = torch.backends.cpu.get_cpu_capability()
    return widest if widest in ("AVX2", "AVX512") and torch.backends.mkldnn.is_available() else None


def has_fast_bfloat16() -> bool:
    """Whether the CPU has bfloat16 instructions. Emulated, it is far slower than float32."""
    if not torch.backends.mkldnn.is_available():  # torch's quick bfloat16 kernels are oneDNN's.
        return False
    if platform.machine().lower() in ("aarch64", "arm64"):
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    # On x86, oneDNN's answer would count its emulation too.
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
