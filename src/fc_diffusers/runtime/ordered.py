"""Parallel work whose results come in order, without all of it being started at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import cv2
from loky import cpu_count
from threadpoolctl import threadpool_limits

# Each may hold a photo at its full size.
_MOST_READERS = 4


def in_order[Item, Result](
    pool: Executor, work: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def in_threads[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """For decoding and encoding photos, which release Python's lock."""
    threads = min(cpu_count(), _MOST_READERS)
    # The libraries' own threads would only compete with these.
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
            yield from in_order(pool, work, items, ahead=2 * threads)
    finally:
        cv2.setNumThreads(opencv_threads)
