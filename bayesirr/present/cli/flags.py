"""The command line's flags. Each is a Python keyword, and its default is that function's own."""

import argparse
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from bayesirr.common.errors import RatingsError, listed
from bayesirr.common.version import __version__
from bayesirr.present.cli import values


@dataclass(frozen=True)
class Flag:
    """A flag with no `value` to name is a switch. A value that ends in '...' takes many words."""

    value: str
    help: str
    convert: Callable[[Any], Any] = lambda given: given


def _number(text: str) -> Flag:
    return Flag("N", text, values.number)


def _numbers(text: str) -> Flag:
    return Flag("N...", text, values.numbers)


READING = {
    "item": Flag("COLUMN", "what was rated (default: item)"),
    "score": Flag("COLUMN", "the scores (default: score)"),
    "rater": Flag("COLUMN", "who rated"),
    "rater_columns": Flag("COLUMN...", "a wide table's columns of scores", values.words),
    "panel": Flag("COLUMN", "each item's panel"),
    "stage": Flag("COLUMN", "pre, post or nonreader"),
    "best": Flag("low|high", "the better end of the scale"),
    "scale": Flag("SCORE...", "possible scores, rising: 1:9, 1:5:0.1 or C,B,A", values.words),
    "missing": Flag("VALUE...", "values to skip as blanks", values.words),
    "sheet": Flag("NAME", "the worksheet"),
    "decimal": Flag(".|,", "the decimal mark, where it is in doubt"),
}
DATASET = {"dataset": Flag("aibs|nih|snsf", "public data, in place of a file")}
FUNDING = {
    "n_awards": Flag(
        "N...", "awards in each panel: one number, or PANEL=N for each", values.by_panel
    ),
    "share": Flag("N...", "the share to fund, likewise", values.by_panel),
    "budget": Flag("N...", "the money to spend, likewise", values.by_panel),
    "costs": Flag("COLUMN", "each item's cost, with --budget"),
    "lottery": Flag("", "draw lots among items on the funding line"),
    "pooled": Flag("", "let all panels' items compete together"),
}
OUTPUT = {
    "json": Flag("", "print the numbers alone, as JSON"),
    "tables": Flag("FILE", "write all tables to .xlsx, or the main one to .csv"),
    "plot": Flag("FILE", "write the figure to .png, .pdf or .svg"),
    "kind": Flag("NAME", "which figure, where there are several"),
}
_SEED = {"seed": _number("makes the run repeatable")}
_ENGINE = {"engine": Flag("stan|exact", "exact needs no compiler")}
_PRIOR = {
    "prior": Flag("PRIOR...", "such as 'HalfNormal(1)', or 'sd_item=HalfT(1, df=4)'", values.prior)
}
_DRAWS = {"n_draws": _number("posterior draws over all chains")}
_LEVEL = {"level": _number("of intervals (default: 0.95)")}
_SAMPLING = _DRAWS | _LEVEL | _SEED
_MODEL = {"model": Flag("one_way|crossed", "crossed gives raters effects of their own")}
_SAVE = {"save": Flag("FILE", "write the fit to a netCDF file (.nc)")}
_BY = {"by": Flag("COLUMN", "compare groups of items")}
_BOOT = {"n_boot": _number("bootstrap refits (default: 1000)")}
_K = {"n_raters": _number("the k of irr_k")}
_SUBSETS = {
    "shares": _numbers("shares of items to keep, such as 0.2,0.5,1 or 0.1:1:0.1"),
    "keep": Flag("top|bottom|both", "the end to keep"),
    "rank": Flag("COLUMN", "orders the items, lowest first, in place of their mean score"),
}

# Each command's description and its own flags.
COMMANDS: dict[str, tuple[str, dict[str, Flag]]] = {
    "demo": ("analyse a simulated grant round, and draw its restriction figure", _ENGINE | _SEED),
    "irr": (
        "inter-rater reliability: the posterior beside REML",
        _MODEL
        | _ENGINE
        | _PRIOR
        | _BY
        | _K
        | {
            "selected": Flag("top|bottom", "only this end was kept; estimate the full range"),
            "share": _number("the share that was kept, with --selected"),
            "method": Flag("reml|ml|anova", "the estimate beside the posterior"),
            "no_posterior": Flag("", "give that estimate alone"),
            "classical": Flag("", "give the six Shrout and Fleiss forms alone"),
        }
        | _BOOT
        | _SAMPLING
        | _SAVE,
    ),
    "restrict": (
        "reliability among the top or bottom share of items",
        _SUBSETS
        | {
            "quantity": Flag("irr_1|irr_k", "one rater, or the mean"),
            "model": Flag("one_way|ordinal", "the Bayesian model"),
        }
        | _K
        | _ENGINE
        | _PRIOR
        | _BOOT
        | _SAMPLING,
    ),
    "sensitivity": (
        "whether the prior matters; takes ratings or a saved fit",
        {
            "priors": Flag(
                "PRIOR...", "priors to compare, each with an optional LABEL=", values.priors
            )
        }
        | _MODEL
        | _ENGINE
        | _SUBSETS
        | _SAMPLING
        | FUNDING,
    ),
    "plan": (
        "raters needed next round; takes ratings, a saved fit or --irr",
        {
            "irr": Flag("N", "an assumed IRR of one rater, or 'BetaIRR(a, b)'", values.assumed_irr),
            "n_raters": _numbers("numbers of raters to compare (default: 1:8)"),
            "target": _number("the reliability to reach (default: 0.7)"),
            "probability": _number("how sure to be of reaching it (default: 0.8)"),
            "share_funded": _number("default: 0.2"),
            "true_score": _number("an item's true score, with --cutoff"),
            "cutoff": _number("the mean score that it must clear"),
            "sd_residual": _number("one rater's noise, when there is no fit"),
        }
        | _MODEL
        | _ENGINE
        | _PRIOR
        | _SAMPLING,
    ),
    "panel": (
        "merits adjusted for rater severity, and whom to fund; takes ratings or a saved fit",
        FUNDING
        | {
            "method": Flag("auto|joint|two_step", "two_step fits panel by panel"),
            "cross_validate": Flag("", "also predict held-out scores"),
        }
        | _PRIOR
        | _K
        | _SAMPLING
        | _SAVE,
    ),
    "referees": (
        "screen a file of records or, without one, explore the blacklisting model",
        {
            "threshold": Flag("SCORE", "screen ratings: a score at least this good accepts"),
            "disagreements": Flag("N", "one referee's count or, with a file of counts, its column"),
            "n_reviews": Flag("N...", "reviews done or, with a file of counts, its column"),
            "selfish_share": _numbers("the share of referees who are selfish"),
            "probability": _number("at which to flag or blacklist (default: 0.9)"),
            "standard": _number("the quality that impartial referees accept (default: simulated)"),
            "rates": _numbers("your own q_ss and q_sd"),
            "simulate": Flag("", "compare editorial strategies"),
            "strategy": Flag("NAME...", "none, tiebreak or blacklist", values.words),
            "impartial": Flag("moving|fixed", "the impartial standard"),
            "n_runs": _number("simulations of each setting (default: 3)"),
            "n_cycles": _number("default: 500"),
            "n_scientists": _number("default: 1000"),
            "skill_mean": _number("default: 100"),
            "skill_sd": _number("default: 10"),
            "paper_sd": _number("default: 5"),
            "selfish_floor": _number("default: 90"),
        }
        | _SEED,
    ),
    "report": (
        "one HTML page for a committee; takes ratings or a saved fit",
        {
            "output": Flag("FILE", "default: bayesirr_report.html"),
            "title": Flag("TEXT", "the page's heading"),
        }
        | _ENGINE
        | _PRIOR
        | _BY
        | FUNDING
        | _DRAWS
        | _SEED,
    ),
    "setup": ("install CmdStan if need be, and compile every model", {}),
}


def dashed(name: str) -> str:
    """A keyword as a flag."""
    return "--" + name.replace("_", "-")


class Given(dict[str, Any]):
    """The flags that the user gave. A command takes those it uses, so none is silently ignored."""

    def take(self, *names: str) -> dict[str, Any]:
        """Remove and return those of `names` that were given."""
        return {name: self.pop(name) for name in names if name in self}

    def finish(self, when: str) -> None:
        """Refuse any flag that is left."""
        if self:
            raise RatingsError(f"{listed([dashed(name) for name in self])} cannot be used {when}.")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RatingsError(f"{message}. See `{self.prog} --help`.")


def _groups(command: str) -> dict[str, dict[str, Flag]]:
    reads = command not in ("demo", "setup")
    output = {
        name: OUTPUT[name]
        for name in {"report": ("json", "tables"), "setup": ()}.get(command, OUTPUT)
    }
    return {
        "ratings": (DATASET | READING) if reads else {},
        "analysis": COMMANDS[command][1],
        "output": output,
    }


def parse(arguments: Sequence[str] | None) -> tuple[str, Given]:
    """The command, and its flags as Python values."""
    parser = _Parser(prog="bayesirr", description="Bayesian analysis of peer-review scores.")
    parser.add_argument("--version", action="version", version=f"bayesirr {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for command, (about, _) in COMMANDS.items():
        sub = commands.add_parser(
            command,
            help=about,
            description=about,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        if _groups(command)["ratings"]:
            sub.add_argument(
                "file", nargs="?", help="a CSV, TSV or Excel file; give it before the flags"
            )
        for title, flags in _groups(command).items():
            group = sub.add_argument_group(title)
            for name, flag in flags.items():
                how: dict[str, Any] = (
                    {"metavar": flag.value.removesuffix("...")}
                    if flag.value
                    else {"action": "store_true"}
                )
                if flag.value.endswith("..."):
                    how |= {"nargs": "+", "action": "extend"}
                group.add_argument(dashed(name), help=flag.help, **how)
    given = Given(vars(parser.parse_args(arguments)))
    command = given.pop("command")
    for flags in _groups(command).values():
        for name in flags.keys() & given.keys():
            try:
                given[name] = flags[name].convert(given[name])
            except RatingsError as error:
                raise RatingsError(f"{dashed(name)}: {error}") from None
    return command, given


def in_flags(message: str) -> str:
    """A message about Python keywords, reworded for the command line."""
    known = {name for command in COMMANDS for flags in _groups(command).values() for name in flags}
    message = message.replace('engine="exact" (--engine exact)', "--engine exact")
    instead = {
        "`estimate_irr`": "--no-posterior",
        "`fit_irr`": "`bayesirr irr`",
        "`classical_icc`": "--classical",
        "scale=range(1, 10)": "--scale 1:9",
        "range(1, 10) or ['C', 'B', 'A']": "1:9 or C,B,A",
    }
    for python, shell in instead.items():
        message = message.replace(python, shell)
    message = re.sub(r"`(\w+)`", lambda m: dashed(m[1]) if m[1] in known else m[0], message)
    return re.sub(
        r'\b(\w+)="([\w.,]+)"',
        lambda m: f"{dashed(m[1])} {m[2]}" if m[1] in known else m[0],
        message,
    )
