"""Settings of a whole process, which only a command may make."""

import ctypes
import gc
import os
import platform
from importlib import import_module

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


def import_for_good(name: str) -> None:
    """Import a module, and keep the garbage collector from ever searching what that brings.

    It would visit torch's many objects again and again: while they are made, for each of
    mmengine's datasets, and at exit.
    """
    gc.disable()
    try:
        import_module(name)
        gc.freeze()
    finally:
        gc.enable()
