"""Keep the daemon's memory close to what it uses, so that a 1 GB board serves."""

import ctypes
import platform

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
# A 3-megapixel frame is reused from the heap. A PIN's hash and a 12-megapixel frame go straight back to the system.
_LARGEST_KEPT_BYTES = 12 * 2**20


def share_one_heap() -> None:
    """By itself, glibc gives each thread a heap that keeps the largest picture or hash that it ever held."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_KEPT_BYTES)
