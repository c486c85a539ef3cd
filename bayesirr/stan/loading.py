"""Handing a compiled program to cmdstanpy, and leaving the process as it was afterwards."""

import logging
import os
import platform
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from bayesirr.common.errors import NoStanError
from bayesirr.stan.compiler import libraries
from bayesirr.stan.toolchain import WAYS_OUT

# cmdstanpy's threads outlive an interrupt by about this long, and report the chains we stopped.
_ECHO_SECONDS = 5


class _Borrowed:
    """The process's environment and cmdstanpy's log, while any of our threads is using them."""

    lock = threading.Lock()
    n_users = 0
    before: dict[str, str | None]
    quiet_until = 0.0

    def enter(self, folders: list[Path]) -> None:
        with self.lock:
            self.n_users += 1
            if self.n_users == 1:
                self.before = {"STAN_NUM_THREADS": os.environ.get("STAN_NUM_THREADS")}
            logging.getLogger("cmdstanpy").addFilter(self.lets_through)
            if folders and "PATH" not in self.before:
                self.before |= {name: os.environ.get(name) for name in ("PATH", "STAN_TBB")}
                os.environ["STAN_TBB"] = str(folders[0])
                os.environ["PATH"] = os.pathsep.join([*map(str, folders), *os.get_exec_path()])

    def leave(self) -> None:
        with self.lock:
            self.n_users -= 1
            if self.n_users:
                return
            for name, value in self.before.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value

    def lets_through(self, record: logging.LogRecord) -> bool:
        return not self.n_users and time.monotonic() > self.quiet_until


_borrowed = _Borrowed()


@contextmanager
def contained(program: Path) -> Iterator[None]:
    """Let Windows find the program's libraries, and silence the log that our checks replace."""
    _borrowed.enter(libraries(program) if platform.system() == "Windows" else [])
    try:
        yield
    except KeyboardInterrupt:
        _borrowed.quiet_until = time.monotonic() + _ECHO_SECONDS
        raise
    finally:
        _borrowed.leave()


@cache
def load_program(path: Path) -> Any:
    """cmdstanpy's model for a compiled program, which is seen to start."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")
        from cmdstanpy import CmdStanModel

    with contained(path):
        model = CmdStanModel(exe_file=path)
        # cmdstanpy would otherwise start the program once more for every fit, to ask the same.
        model.exe_info = cache(model.exe_info)  # type: ignore[method-assign]
        try:
            model.exe_info()
        except RuntimeError as error:
            reason = str(error).strip().split("\n")[-1].strip()
            raise NoStanError(
                f"This machine will not start the Stan program '{path}' ({reason}). If it may not "
                "run programs from there, set BAYESIRR_CACHE to a folder where it may. If its "
                f"libraries are damaged, delete the cache. {WAYS_OUT}"
            ) from error
    return model
