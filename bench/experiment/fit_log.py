"""What is kept of a dataset's fits once their forecasts are on disk."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bench.core.dataset import Dataset, Folds
from bench.core.forecasts import Block, Status
from bench.runs.parquet import STATUS_NAMES

_FAILURE_COLUMNS = ["dataset", "series", "model", "cutoff", "kind", "message"]
_FAILED = (Status.ERROR, Status.INVALID, Status.TIMEOUT, Status.CRASH)


class FitLog:
    """The statuses, failures, warnings and times of one dataset's fits."""

    def __init__(self, dataset: Dataset, folds: Folds, roster: tuple[str, ...]) -> None:
        self.dataset, self.folds, self.roster = dataset, folds, roster
        self.status = np.empty((len(folds), len(roster)), np.int8)
        self.failures: list[tuple[str, ...]] = []
        """The rows of failures.csv."""
        self.warnings: Counter[tuple[str, str]] = Counter()
        """How many fits of each model gave each warning."""
        self.seconds = dict.fromkeys(roster, 0.0)
        self.reused = 0
        self._reasons: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, block: Block) -> None:
        for column, model in enumerate(self.roster):
            fits = block[model]
            self.status[fits.fold, column] = fits.status
            self.reused += int(fits.cached.sum())
            self.seconds[model] += float(np.nansum(fits.seconds))
            for message, count in Counter(fits.message[fits.ok].tolist()).items():
                self.warnings.update({(model, line): count for line in message.splitlines()})
            self._reasons[model].update(map(_first_line, fits.message[~fits.ok]))

        keys = block[self.roster[0]].fold
        rows, columns = np.nonzero(np.isin(self.status[keys], _FAILED))
        folds = self.folds[keys[rows]]
        cutoffs = self.dataset.calendar.labels(self.dataset.times[folds.end - 1])
        ids, models = self.dataset.ids[folds.series], [self.roster[at] for at in columns]
        for row, model, series, cutoff in zip(rows, models, ids, cutoffs, strict=True):
            fits = block[model]
            kind, message = STATUS_NAMES[fits.status[row]], _first_line(fits.message[row])
            self.failures.append((self.dataset.name, series, model, cutoff, kind, message))

    @property
    def reasons(self) -> dict[str, str]:
        """For each model with fits that gave no forecast, the commonest message."""
        return {model: seen.most_common(1)[0][0] for model, seen in self._reasons.items() if seen}

    @property
    def fits(self) -> int:
        """How many were tried."""
        return int((self.status == Status.OK).sum()) + len(self.failures)


def failures_table(logs: Sequence[FitLog]) -> pd.DataFrame:
    return pd.DataFrame([row for log in logs for row in log.failures], columns=_FAILURE_COLUMNS)


def _first_line(message: str) -> str:
    return message.partition("\n")[0]
