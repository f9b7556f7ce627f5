"""Runs jobs side by side, so that together they never take more of anything than there is."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Generic, TypeVar

_T = TypeVar("_T")
_STOP_AGAIN_SECONDS = 0.2


@dataclass(frozen=True, eq=False)
class Job(Generic[_T]):
    needs: Mapping[Hashable, int]  # held from its start to its end, and never more than the capacity
    run: Callable[[], _T]
    stop: Callable[[], None]  # from another thread, and any number of times: `run` then ends soon


def side_by_side(jobs: Sequence[Job[_T]], capacity: Mapping[Hashable, int], workers: int) -> Iterator[_T]:
    """Each job's result, as it ends. A job takes all that it needs at once, so none can wait for another's half.

    A signal stops the jobs that are running, and is raised again once their results are out. No further one starts.
    """
    waiting, free = list(jobs), Counter(capacity)
    running: dict[Future[_T], Job[_T]] = {}
    with ThreadPoolExecutor(workers) as pool:
        try:
            while waiting or running:
                for job in list(waiting):
                    if len(running) < workers and all(free[name] >= count for name, count in job.needs.items()):
                        waiting.remove(job)
                        free.subtract(job.needs)
                        running[pool.submit(job.run)] = job
                assert running, "a job needs more than there is"
                for done in wait(running, return_when=FIRST_COMPLETED).done:
                    free.update(running.pop(done).needs)
                    yield done.result()
        except BaseException as error:
            while not all(future.done() for future in running):
                for job in running.values():
                    job.stop()
                wait(running, _STOP_AGAIN_SECONDS)
            if isinstance(error, KeyboardInterrupt):
                yield from (future.result() for future in running)
            raise
