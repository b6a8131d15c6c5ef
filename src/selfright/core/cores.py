"""How much may run side by side."""

import os

MOST_THREADS = 4  # more would only wait for Python's lock, and each may hold a whole log in memory


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads() -> int:
    return min(cores(), MOST_THREADS)
