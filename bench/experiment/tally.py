"""What is kept of each block once it is on disk: statuses, failures, warnings and counts."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from bench.core.dataset import Dataset, Folds
from bench.core.results import Block, Fits, Status
from bench.runs.parquet import STATUS_NAMES

FAILURE_COLUMNS = ["dataset", "series", "model", "cutoff", "kind", "message"]
_FAILED = (Status.ERROR, Status.INVALID, Status.TIMEOUT, Status.CRASH)


class Tally:
    """For one dataset."""

    def __init__(self, dataset: Dataset, folds: Folds, roster: tuple[str, ...]) -> None:
        self.dataset, self.folds, self.roster = dataset, folds, roster
        self.status = np.empty((len(folds), len(roster)), np.int8)
        self.failures: list[tuple[str, ...]] = []
        self.warnings: Counter[tuple[str, str]] = Counter()
        self.reused = 0
        self._reasons: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, block: Block, fits: Fits) -> None:
        self.status[block.span] = block.status
        self.reused += int(fits.cached.sum())
        ok = block.status == Status.OK
        for column, model in enumerate(self.roster):
            messages = fits.message[:, column]
            for message, count in Counter(messages[ok[:, column]].tolist()).items():
                self.warnings.update({(model, line): count for line in message.splitlines()})
            self._reasons[model].update(map(_first_line, messages[~ok[:, column]]))

        fold, column_of = np.nonzero(np.isin(block.status, _FAILED))
        folds = self.folds[block.span][fold]
        cutoffs = self.dataset.calendar.labels(self.dataset.times[folds.end - 1])
        self.failures += [
            (self.dataset.name, series, self.roster[column], cutoff, STATUS_NAMES[kind], message)
            for series, column, cutoff, kind, message in zip(
                self.dataset.ids[folds.series],
                column_of,
                cutoffs,
                block.status[fold, column_of],
                map(_first_line, fits.message[fold, column_of]),
                strict=True,
            )
        ]

    @property
    def reasons(self) -> dict[str, str]:
        return {model: seen.most_common(1)[0][0] for model, seen in self._reasons.items() if seen}

    @property
    def fits(self) -> int:
        return int((self.status == Status.OK).sum()) + len(self.failures)


def failures_table(tallies: list[Tally]) -> pd.DataFrame:
    return pd.DataFrame([row for t in tallies for row in t.failures], columns=FAILURE_COLUMNS)


def _first_line(message: str) -> str:
    return message.partition("\n")[0]
