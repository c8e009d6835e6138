"""`ensemble`, `select` and `auto`: roster entries made from the forecasts of others, with no refit.

A backtest and a forecast of the future both go through `with_combinations`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from bench.core.arrays import Bools, Floats, Ints
from bench.core.errors import suggest
from bench.core.forecasts import Block, Forecasts, Status
from bench.core.specs import ModelSpec
from bench.models import auto
from bench.models.auto import AUTO, TrainingWindows

OPTIONS = {"ensemble": ("of", "method"), "select": ("of",), AUTO: ()}
AVERAGES: dict[str, Callable[..., Floats]] = {"mean": np.mean, "median": np.median}
_STOPPED = (Status.TIMEOUT, Status.CRASH, Status.ABANDONED)

Chooser = Callable[[Block], Ints]
"""From the forecasts of a `select` entry's members to the position of each fold's choice."""


@dataclass(frozen=True)
class Combination:
    name: str
    of: tuple[str, ...]
    kind: str
    """`ensemble`, `select` or `auto`."""
    method: str = "mean"
    """How an ensemble averages."""
    seasons: tuple[int, ...] = ()
    """An `auto` entry's own."""


@np.errstate(all="ignore")
def with_combinations(
    block: Block, combinations: Sequence[Combination], choose: Chooser, windows: TrainingWindows
) -> Block:
    """The block, with the forecasts of these combinations. Each must follow its members."""
    whole = dict(block)
    for combination in combinations:
        members = {name: whole[name] for name in combination.of}
        first = members[combination.of[0]]
        own = Forecasts.empty(first.fold, first.point.shape[1], first.probabilities, Status.OK)
        wanted = np.ones((len(own), len(members)), bool)
        if combination.kind == "select":
            _select(own, members, choose(members))
            _fail_without_members(own, members, wanted)
        elif combination.kind == AUTO:
            wanted = auto.combine(own, list(members.values()), windows, combination.seasons)
            _fail_without_members(own, members, wanted)
        else:
            _average(own, members, combination.method)
        # It takes as long as the members that it calls for: that is its cost to a user.
        seconds = np.column_stack([member.seconds for member in members.values()])
        own.seconds[:] = np.nansum(seconds, axis=1, where=wanted)
        whole[combination.name] = own
    return whole


def best_so_far(running_loss: Callable[[Bools], Floats], fitted: Bools) -> Ints:
    """For each fold, the member with the least loss by its cutoff; the first on a tie.

    `fitted` is (folds, members). `running_loss(usable)` has that shape too: each member's loss on
    the actuals known at each cutoff, from the series' usable folds, and NaN while there are none.
    The candidates for a fold are the members that fitted it and have a loss to show. They are
    compared on the earlier folds that all of them completed.
    """
    loss = running_loss(np.all(fitted, axis=1))
    if not fitted.all():
        candidates = fitted.copy()
        for member in np.flatnonzero(~fitted.all(axis=0)):
            candidates[:, member] &= ~np.isnan(running_loss(fitted[:, member])[:, member])
        for group in np.unique(candidates, axis=0):
            rows = (candidates == group).all(axis=1)
            on_shared_folds = running_loss(np.all(fitted[:, group], axis=1))
            loss[rows] = np.where(group, on_shared_folds[rows], np.nan)
    return np.lexsort((loss, ~fitted), axis=1)[:, 0]


def _average(own: Forecasts, members: Block, method: str) -> None:
    """Fill `own` with the average of the members' forecasts.

    Quantiles are averaged like the points, so one member without them leaves it with none.
    """
    own.point[:] = AVERAGES[method]([each.point for each in members.values()], axis=0)
    if own.probabilities:
        own.quantiles[:] = AVERAGES[method]([each.quantiles for each in members.values()], axis=0)
    own.spec[:] = f"{method} of {', '.join(members)}"
    _inherit_failures(own, members, _statuses(members) != Status.OK)


def _select(own: Forecasts, members: Block, choice: Ints) -> None:
    for position, (name, member) in enumerate(members.items()):
        rows = choice == position
        own.point[rows], own.quantiles[rows] = member.point[rows], member.quantiles[rows]
        own.spec[rows] = f"chose {name}"


def _fail_without_members(own: Forecasts, members: Block, wanted: Bools) -> None:
    """Fail the folds that no wanted member could fit. Elsewhere, those that cannot are passed over.

    One that timed out or crashed fails the fold: whether it ran depends on the machine, and the
    forecast must not.
    """
    status = _statuses(members)
    applicable = status != Status.NOT_APPLICABLE
    none_fitted = ~(wanted & (status == Status.OK)).any(axis=1, keepdims=True)
    fatal = none_fitted & (applicable | ~applicable.any()) | np.isin(status, _STOPPED)
    _inherit_failures(own, members, wanted & fatal)


def _inherit_failures(own: Forecasts, members: Block, fatal: Bools) -> None:
    """Fail the folds where a member's failure is fatal, with the gravest status among them."""
    status = np.where(fatal, _statuses(members), Status.OK)
    for position, (name, member) in enumerate(members.items()):
        rows = np.flatnonzero(fatal.any(axis=1) & (status.argmax(axis=1) == position))
        causes = (message.partition("\n")[0] for message in member.message[rows])
        messages = [f"its member {name} has no forecast: {cause}" for cause in causes]
        own.fail(rows, member.status[rows], messages)


def _statuses(members: Block) -> Ints:
    return np.column_stack([each.status for each in members.values()])


def is_combination(spec: ModelSpec) -> bool:
    return isinstance(spec.model, str) and spec.model in OPTIONS


def resolve_combinations(specs: Sequence[ModelSpec]) -> tuple[Combination, ...]:
    """The combinations of a whole roster, each after those that it is made of."""
    entries, specs = {s.name: s for s in specs if is_combination(s)}, auto.with_members(specs)
    found = {name: _resolve(spec, specs) for name, spec in entries.items()}
    try:
        order = list(TopologicalSorter({name: found[name].of for name in found}).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        where = entries[cycle[0]].where.at("params", "of")
        raise where.error(
            f"'{cycle[0]}' is made of itself ({' -> '.join(cycle)}). "
            "Take one of these out of an `of` list."
        ) from None
    return tuple(found[name] for name in order if name in found)


def _resolve(spec: ModelSpec, roster: Sequence[ModelSpec]) -> Combination:
    if auto.is_auto(spec):
        of = tuple(member.name for member in auto.members_of(spec, roster))
        return Combination(spec.name, of, AUTO, seasons=spec.seasons)
    _refuse_fitting_options(spec)
    for key in spec.params:
        if key not in OPTIONS[spec.model]:
            raise spec.where.at("params", key).error(
                f"{spec.model} has no parameter '{key}'. {suggest(str(key), OPTIONS[spec.model])}"
            )
    method = spec.params.get("method", "mean")
    if not isinstance(method, str) or method not in AVERAGES:
        raise spec.where.at("params", "method").error(
            f"unknown method '{method}' for an ensemble. {suggest(str(method), AVERAGES)}"
        )
    members = _members(spec, [other.name for other in roster if not other.member_of])
    return Combination(spec.name, members, spec.model, method)


def _refuse_fitting_options(spec: ModelSpec) -> None:
    given = {
        "transform": bool(spec.transform),
        "bias_adjust": spec.bias_adjust,
        "intervals": spec.intervals != "model",
        "regressors": not spec.regressors,
        "season": bool(spec.seasons),
        "cache": spec.cache is not None,
        "refit": spec.refit is not None,
    }
    for key in filter(given.get, given):
        raise spec.where.at(key).error(
            f"'{spec.name}' reuses its members' forecasts and fits nothing, so `{key}` cannot "
            "apply to it. Set it on the members."
        )


def _members(spec: ModelSpec, names: list[str]) -> tuple[str, ...]:
    where, members = spec.where.at("params", "of"), spec.params.get("of")
    others = [name for name in names if name != spec.name]
    if not isinstance(members, list | tuple) or not members:
        example = ", ".join(others[:2] if len(others) > 1 else ["ets", "auto_arima"])
        raise where.error(
            f"{spec.model} needs `of`, a list of other roster entries, "
            f"as in `params: {{of: [{example}]}}`."
        )
    members = tuple(map(str, members))
    for index, member in enumerate(members):
        if member not in names:
            raise where.at(index).error(
                f"'{member}' is not on the roster, so '{spec.name}' cannot use it. "
                f"Add it to `models`, or name an entry that is there. {suggest(member, others)}"
            )
        if member in members[:index]:
            raise where.at(index).error(f"'{member}' is in `of` twice. Remove one.")
    return members
