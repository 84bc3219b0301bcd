"""Extra room in an event loop's thread pool, for the threads that wait for a transaction.

Frameworks run sync tools in that pool. An async tool that they wait for may need it too, if only to look up a
host, and would never get a thread. The standard library has no public way to say that a thread is blocked.
"""

import asyncio
import contextlib
import threading
from collections.abc import Iterable, Iterator
from typing import Any

_resizing = threading.Lock()
_NEEDED = ("_shutdown_lock", "_threads", "_max_workers", "_idle_semaphore")


@contextlib.contextmanager
def making_room(loops: Iterable[asyncio.AbstractEventLoop]) -> Iterator[None]:
    """If this thread is of one of these loops' pools, that may have one thread more meanwhile."""
    pools = (getattr(loop, "_default_executor", None) for loop in loops)
    pool: Any = next(filter(_has_this_thread, pools), None)
    if pool is None:
        yield
        return
    with _resizing:
        pool._max_workers += 1
        # It starts a thread only if it counts none as idle, and before Python 3.12 it counts too many.
        while pool._idle_semaphore.acquire(blocking=False):
            pass
        with contextlib.suppress(RuntimeError):  # It is shutting down.
            pool.submit(lambda: None)
    try:
        yield
    finally:
        with _resizing:
            pool._max_workers -= 1


def _has_this_thread(pool: Any) -> bool:
    if not all(hasattr(pool, name) for name in _NEEDED):
        return False
    # A new thread is at work before it is listed, which happens under this lock.
    with pool._shutdown_lock:
        return threading.current_thread() in pool._threads
