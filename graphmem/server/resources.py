"""What a process that serves many stores needs of the system: file descriptors, and its freed memory back."""

import contextlib
import ctypes
import platform
import sys

if sys.platform != "win32":
    import resource

# What macOS grants a process whose hard limit is "unlimited".
_MOST_FILES = 10_240
# The parameters of glibc's `mallopt`.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def file_limit() -> int:
    """How many descriptors this process may have open."""
    if sys.platform == "win32":
        return sys.maxsize
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if soft == resource.RLIM_INFINITY else soft


def raise_file_limit() -> None:
    """Raise the limit on descriptors as far as allowed. A shell's 256 or 1,024 would keep few stores open."""
    if sys.platform != "win32":
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else hard
        if file_limit() < wanted:
            with contextlib.suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def return_freed_memory() -> None:
    """Have each block of a megabyte or more go back to the system when freed, and threads share the rest.

    By default glibc keeps blocks of up to 32 MB, for each thread apart. As tenants' caches come and go, the
    process then grows far past what they hold.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 2**20)
        libc.mallopt(_TRIM_THRESHOLD, 2 * 2**20)
        libc.mallopt(_ARENA_MAX, 1)
