"""How a view registers a command, what the command is given, and what it returns."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, listed
from bayesirr.common.result import Result
from bayesirr.data import datasets
from bayesirr.data.ratings import Ratings
from bayesirr.data.reader import read_ratings
from bayesirr.models.criteria.fit import CriteriaFit
from bayesirr.models.fit import Fit
from bayesirr.models.saved import load
from bayesirr.present.flags import DATASET, READING, Flag, dashed
from bayesirr.present.view import KINDS


class Given(dict[str, Any]):
    """The flags that the user gave. A command takes those it uses, so none is silently ignored."""

    kind: str | None = None
    read: Ratings | None = None

    def take(self, *names: str) -> dict[str, Any]:
        """Remove and return those of `names` that were given."""
        return {name: self.pop(name) for name in names if name in self}

    def refuse(self, names: Iterable[str], when: str) -> None:
        """Refuse any of `names` that was given."""
        if found := [dashed(name) for name in self if name in names]:
            raise RatingsError(f"{listed(found)} cannot be used {when}.")

    def finish(self, when: str) -> None:
        """Refuse any flag that is left."""
        self.refuse(self, when)

    def will_draw(self, *results: type[Result], but: Collection[str] = ()) -> None:
        """Refuse, before the work, a --kind that none of these results has."""
        kinds = [kind for result in results for kind in KINDS.get(result, {}) if kind not in but]
        if self.kind is not None:
            checks.choice("kind", self.kind, list(dict.fromkeys(kinds)))

    def ratings(self) -> Ratings:
        """The ratings that the file or --dataset names."""
        if ("file" in self) == ("dataset" in self):
            raise RatingsError("Give a file of ratings, before the flags, or else --dataset.")
        if "dataset" in self:
            options = self.take("criteria", "weights")
            self.refuse(READING, "with --dataset, which knows its own columns and scale")
            name = checks.choice("dataset", self.pop("dataset"), list(datasets.SOURCES))
            self.read = datasets.load(name, **options)
            return self.read
        if self._is_saved():
            raise RatingsError("This command takes ratings, not a saved fit.")
        self.refuse(["criteria"], "with a file. List the criteria in --score")
        options = self.take(*READING)
        if options.pop("no_item", False):
            if "item" in options:
                raise RatingsError("Give --item or --no-item, not both.")
            options["item"] = None
        self.read = read_ratings(self.pop("file"), **options)
        return self.read

    def source(self, *, whole: bool = False) -> Any:
        """Those ratings, or a saved fit. `whole` admits a fit by group, or of criteria."""
        if not self._is_saved():
            return self.ratings()
        self.refuse([*DATASET, *READING], "with a saved fit, which holds its own ratings")
        fit = load(self.pop("file"))
        if isinstance(fit, CriteriaFit) and not whole:
            fit = fit.total
        if not (whole or isinstance(fit, Fit)):
            raise RatingsError(
                "This saved fit is by group. Give the ratings, or a fit without `by`."
            )
        self.read = getattr(fit, "ratings", None)
        return fit

    def _is_saved(self) -> bool:
        return str(self.get("file", "")).lower().endswith(".nc")


@dataclass(frozen=True)
class Outcome:
    """Results in printing order, with any `options` for showing them, and the `fit` to save.

    The main result is the last, unless `main_first`. Those `after` it only follow it up.
    """

    results: list[Result]
    options: dict[Result, dict[str, Any]] = field(default_factory=dict)
    fit: Any = None
    main_first: bool = False
    after: list[Result] = field(default_factory=list)


Runner = Callable[[Given], Outcome]


@dataclass(frozen=True)
class Command:
    """A command's description, its own flags, and what it calls."""

    about: str
    flags: dict[str, Flag]
    run: Runner


COMMANDS: dict[str, Command] = {}


def command(about: str, flags: dict[str, Flag]) -> Callable[[Runner], Runner]:
    """Register a function as the command of the same name."""

    def register(run: Runner) -> Runner:
        COMMANDS[run.__name__] = Command(about, flags, run)
        return run

    return register
