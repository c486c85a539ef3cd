"""Running many jobs at once, and leaving no process or folder behind when one is interrupted."""

import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import psutil
from tqdm import tqdm

from bayesirr.common.errors import RatingsError
from bayesirr.stan.places import new_folder

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_owners: dict[Path, int] = {}


def n_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def scratch_folder(*, for_make: bool = False) -> Iterator[Path]:
    """A private folder for child processes. If the block fails, those that name it are stopped."""
    folder = new_folder(for_make=for_make)
    _owners[folder] = threading.get_ident()
    try:
        yield folder
    except BaseException:
        _abandon(folder)
        raise
    finally:
        del _owners[folder]
        shutil.rmtree(folder, ignore_errors=True)


def _abandon(folder: Path) -> None:
    # The folder goes first: a chain still queued then has nowhere to write and never starts.
    shutil.rmtree(folder, ignore_errors=True)
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(folder.name in word for word in child.cmdline()):
                for process in [child, *child.children(recursive=True)]:
                    with suppress(psutil.Error):
                        process.kill()


def run_jobs(
    work: Callable[[Job], Outcome],
    jobs: Sequence[Job],
    *,
    label: str,
    progress: bool,
    executor: Executor | None = None,
    most_workers: int | None = None,
) -> list[Outcome]:
    """Do the jobs on `executor`, or on this machine's cores, and return the outcomes in order.

    The default pool is of threads: the work happens in Stan's processes or inside NumPy, and
    threads need no `__main__` guard in the user's script.
    """
    if executor is not None and not isinstance(executor, Executor):
        raise RatingsError(
            "`executor` must be a concurrent.futures.Executor. For Dask, pass "
            "client.get_executor()."
        )
    threads: set[int] = set()
    pool = executor or ThreadPoolExecutor(
        min(n_cores(), most_workers or n_cores()),
        initializer=lambda: threads.add(threading.get_ident()),
    )
    futures: list[Future[Outcome]] = []
    try:
        futures.extend(pool.submit(work, job) for job in jobs)
        finished = as_completed(futures)
        if progress:
            # A log file keeps every redraw, so it gets few.
            pause = 0.1 if sys.stderr.isatty() else 5
            finished = iter(tqdm(finished, label, len(jobs), False, mininterval=pause, delay=1))
        for future in finished:
            future.result()
        return [future.result() for future in futures]
    except BaseException:
        running = [future for future in futures if not future.cancel()]
        while executor is None and wait(running, timeout=0.05).not_done:
            for folder, owner in list(_owners.items()):
                if owner in threads:
                    _abandon(folder)
        raise
    finally:
        if executor is None:
            pool.shutdown(cancel_futures=True)
