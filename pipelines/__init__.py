"""What runs when: the definitions, the jobs and the command line."""

import ctypes
import gc
import os
import sys

# Imports make many objects that last. Searching them for garbage as often as usual takes a tenth of the start-up.
gc.set_threshold(50_000)
# The matrices are small, and days are built side by side, so OpenBLAS's threads would mostly spin in each other's way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# glibc keeps freed memory in up to eight arenas a core, and a run's many short-lived threads would fill them all.
_M_ARENA_MAX = -8
if sys.platform == "linux":
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, os.process_cpu_count() or 1)
