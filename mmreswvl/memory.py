"""A setting of the C allocator that matters for convolutions on a CPU."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def reuse_freed_memory() -> None:
    """Make glibc keep freed memory for this process, unless the user has tuned it already.

    By default it hands each large tensor back to the kernel, and the next batch pays a page fault
    for every 4 kB of it.
    """
    if platform.libc_ver()[0] == "glibc" and "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
