"""The `bayesirr` command: run one analysis, print it, and write the files asked for."""

import io
import json
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import ConvergenceWarning, RatingsError, StanError, listed
from bayesirr.common.files import replacing, writable
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.funding import Funding
from bayesirr.models.fit import Fit
from bayesirr.present import export
from bayesirr.present.flags import OUTPUT, dashed
from bayesirr.present.given import COMMANDS, Given, Outcome, command
from bayesirr.present.parser import in_flags, parse
from bayesirr.present.plots import figure_of
from bayesirr.present.report import write_report
from bayesirr.present.report.private import write_pages
from bayesirr.present.view import kinds_of
from bayesirr.stan import compiler
from bayesirr.stan.toolchain import say

FAILED = 1
MISTAKE = 2
NOT_CONVERGED = 3
INTERRUPTED = 130
STOP_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")
ENDINGS = {
    "plot": (".png", ".pdf", ".svg"),
    "tables": export.FORMATS,
    "save": (".nc",),
    "output": (".html", ".htm"),
}
PAGE = ("title", "item_name", "rater_name", "hide_names")
INPUTS = ("file", "costs", "conflicts")
DEFAULT_FILES = {
    "demo": {"plot": "bayesirr_demo.png"},
    "report": {"output": "bayesirr_report.html"},
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    if arguments is None and sys.stdout is sys.__stdout__ is not None:
        _reserve_output()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label that the terminal cannot show must not cost the user the whole result.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Being told to stop is handled like Ctrl-C, which leaves no chain or half-written file behind.
    # A signal that is being ignored, as under `nohup`, stays so.
    stops = [getattr(signal, name) for name in STOP_SIGNALS if hasattr(signal, name)]
    before = {
        stop: signal.signal(stop, signal.default_int_handler)
        for stop in stops
        if signal.getsignal(stop) != signal.SIG_IGN
    }
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            # `find_fonts` says this once, and with the remedy.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            warnings.showwarning = lambda message, *_, **__: say(f"bayesirr: {message}")
            return _run(arguments)
    except RatingsError as error:
        return _fail(in_flags(str(error)), MISTAKE)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except PermissionError as error:
        return _fail(
            f"{error}. Check its permissions, and that no other program has it open.", MISTAKE
        )
    except (StanError, OSError) as error:
        return _fail(in_flags(str(error)), FAILED)
    except MemoryError:
        return _fail("There is not enough memory. Try fewer draws, or part of the data.", FAILED)
    except KeyboardInterrupt:
        return _fail("Interrupted.", INTERRUPTED)
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)


def _reserve_output() -> None:
    """Keep standard output for results. Compiled libraries, such as SciPy's solver, print to it."""
    ours = os.dup(sys.stdout.fileno())
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.stdout = os.fdopen(ours, "w", encoding=sys.stdout.encoding, closefd=False)
    # The width of the terminal is read from this one.
    sys.__stdout__ = sys.stdout  # type: ignore[misc]


@command("install CmdStan if need be, and compile every model", {})
def setup(given: Given) -> Outcome:
    """Say what was found. There is no result."""
    print(compiler.setup())
    return Outcome([])


def _fail(message: str, status: int) -> int:
    # The terminal may be gone.
    with suppress(OSError):
        say(f"bayesirr: {message}")
    return status


def _run(arguments: Sequence[str] | None) -> int:
    chosen, given = parse(arguments)
    wanted = DEFAULT_FILES.get(chosen, {}) | given.take(*OUTPUT, *ENDINGS, *PAGE, "pages")
    inputs = [checks.several("file", given[name]) for name in INPUTS if name in given]
    _check_files(wanted, [name for names in inputs for name in names])
    if "save" in wanted and given.keys() & {"classical", "no_posterior", "prior_predictive"}:
        raise RatingsError("--save is for a posterior. Use --tables.")
    if "kind" in wanted and "plot" not in wanted:
        raise RatingsError("--kind chooses the figure for --plot. Give both.")
    given.kind = wanted.get("kind")
    with redirect_stdout(sys.stderr if wanted.get("json") else sys.stdout):
        outcome = COMMANDS[chosen].run(given)
    # The fit is saved first, so that no later failure can cost the time it took.
    if "save" in wanted:
        outcome.fit.save(wanted["save"])
    try:
        _write_files(outcome, wanted)
    finally:
        _print(outcome, wanted, given.read)
    for name in ENDINGS.keys() & wanted.keys():
        say(f"Wrote {wanted[name]}")
    alerts = dict.fromkeys(result.alert for result in outcome.results if result.alert)
    return _fail(in_flags(" ".join(alerts)), NOT_CONVERGED) if alerts else 0


def _check_files(wanted: dict[str, Any], inputs: list[str]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace the input."""
    paths = {f"the input '{name}'": Path(name).expanduser().resolve() for name in inputs}
    for name, endings in ENDINGS.items():
        if name in wanted:
            if Path(wanted[name]).suffix.lower() not in endings:
                raise RatingsError(
                    f"{dashed(name)} writes {listed(endings)} files, not '{wanted[name]}'."
                )
            paths[dashed(name)] = writable(wanted[name])
    for (a, first), (b, second) in combinations(paths.items(), 2):
        if not b.startswith("--"):
            continue
        if first == second or (first.exists() and second.exists() and first.samefile(second)):
            raise RatingsError(f"{b} is the same file as {a}. Choose another name.")


def _tables(outcome: Outcome) -> dict[str, pd.DataFrame]:
    """The main result's tables first."""
    ordered = outcome.results if outcome.main_first else outcome.results[::-1]
    return export.named_tables(
        {name: table}
        for x in [*ordered, *outcome.after]
        for name, table in x.tables(**outcome.options.get(x, {})).items()
    )


def _write_files(outcome: Outcome, wanted: dict[str, Any]) -> None:
    if "output" in wanted:
        options = {name: wanted[name] for name in PAGE if name in wanted}
        write_report(outcome.results, wanted["output"], **options)
    if "pages" in wanted:
        _write_pages(outcome, wanted)
    if "tables" in wanted:
        export.write_named(_tables(outcome), wanted["tables"], export.front_sheets(outcome.results))
    if "plot" in wanted:
        kind = wanted.get("kind")
        results = [*outcome.results[::-1], outcome.fit]
        drawn = next(x for x in results if kind is None or kind in kinds_of(x))
        options = outcome.options.get(drawn) or outcome.options.get(results[0], {})
        figure = figure_of(drawn, kind, shown=options)
        with replacing(wanted["plot"]) as scratch:
            figure.savefig(scratch, dpi=200)


def _write_pages(outcome: Outcome, wanted: dict[str, Any]) -> None:
    names = {name: wanted[name] for name in ("item_name", "rater_name") if name in wanted}
    folders: dict[str, list[Any]] = {
        "applicants": [x for x in outcome.results if isinstance(x, Funding)]
    }
    folders["reviewers"] = [
        x for x in outcome.results if isinstance(x, Fit) and "sd_rater" in x.quantities()
    ]
    if not any(folders.values()):
        raise RatingsError("--pages needs a funding rule, or a model with effects of raters.")
    for name, sources in folders.items():
        for source in sources:
            files = write_pages(source, Path(wanted["pages"], name), **names)
            say(f"Wrote {len(files):,} pages to {Path(wanted['pages'], name)}")


def _print(outcome: Outcome, wanted: dict[str, Any], read: Ratings | None) -> None:
    if wanted.get("json"):
        numbers = {name: export.records(table) for name, table in _tables(outcome).items()}
        if read is not None and read.account.rows:
            numbers |= {name: export.records(table) for name, table in read.accounts().items()}
        seeds = [x.seed for x in (outcome.fit, *outcome.results) if hasattr(x, "seed")]
        converged = not any(result.alert for result in outcome.results)
        print(
            json.dumps(
                {"converged": converged, "seed": next(iter(seeds), None)} | numbers, allow_nan=False
            )
        )
    elif outcome.results and "output" not in wanted:
        shown = [*outcome.results, *outcome.after]
        text = "\n\n\n".join(x.text(**outcome.options.get(x, {})) for x in shown)
        if read is not None and read.account.remarks() and not _shows(outcome, read):
            text = f"{read.text()}\n\n\n{text}"
        print(text, flush=True)


def _shows(outcome: Outcome, ratings: Ratings) -> bool:
    """Whether some result already says what the reading left out."""
    return any(x is ratings or hasattr(x, "ratings") for x in outcome.results)
