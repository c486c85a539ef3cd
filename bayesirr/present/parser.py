"""Reading a command line, and wording errors in its terms."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from bayesirr.common.errors import RatingsError
from bayesirr.common.version import __version__
from bayesirr.present.flags import DATASET, OUTPUT, READING, Flag, dashed
from bayesirr.present.given import COMMANDS, Given
from bayesirr.present.values import one_or_many


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RatingsError(f"{message}. See `{self.prog} --help`.")


def _groups(command: str) -> dict[str, dict[str, Flag]]:
    reads = command not in ("demo", "setup")
    output = {
        name: OUTPUT[name]
        for name in {"report": ("json", "tables"), "check": ("json", "tables"), "setup": ()}.get(
            command, OUTPUT
        )
    }
    return {
        "ratings": (DATASET | READING) if reads else {},
        "analysis": COMMANDS[command].flags,
        "output": output,
    }


def parse(arguments: Sequence[str] | None) -> tuple[str, Given]:
    """The command, and its flags as Python values."""
    parser = _Parser(prog="bayesirr", description="Bayesian analysis of peer-review scores.")
    parser.add_argument("--version", action="version", version=f"bayesirr {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for command, found in COMMANDS.items():
        sub = commands.add_parser(
            command,
            help=found.about,
            description=found.about,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        if _groups(command)["ratings"]:
            sub.add_argument(
                "file", nargs="*", help="a file of ratings, or several; give it before the flags"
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
                if flag.value.startswith("["):
                    how = {"metavar": flag.value.strip("[]"), "nargs": "?", "const": True}
                group.add_argument(dashed(name), help=flag.help, **how)
    given = Given(vars(parser.parse_args(arguments)))
    command = given.pop("command")
    if files := given.pop("file", None):
        given["file"] = one_or_many(files)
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
    instead = {
        "`estimate_irr`": "--no-posterior",
        "`fit_irr`": "`bayesirr irr`",
        "`classical_icc`": "--classical",
        "match_case=True": "--match-case true",
        "match_case=False": "--match-case false",
        "summaries=[]": "--summaries none",
        "`pooled=True`": "--pooled",
        "criteria=True": "--criteria",
        "`compare_models`": "`bayesirr compare`",
        "`predictive_check`": "`bayesirr diagnose`",
        "`fit_criteria`": "`bayesirr criteria`",
        "item=None": "--no-item",
        "scale=range(1, 10)": "--scale 1:9",
        "range(1, 10) or ['C', 'B', 'A']": "1:9 or C,B,A",
    }
    for python, shell in instead.items():
        message = message.replace(python, shell)
    message = re.sub(r"`(\w+)`", lambda m: dashed(m[1]) if m[1] in known else m[0], message)
    return re.sub(
        r'\b(\w+)="([\w.,-]+)"',
        lambda m: f"{dashed(m[1])} {m[2]}" if m[1] in known else m[0],
        message,
    )
