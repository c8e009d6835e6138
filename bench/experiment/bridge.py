"""The runner's blocks in the stacked form that the run folder's writer still takes."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import fields

import numpy as np

from bench.core.results import Block, Fits
from bench.runner.driver import Settings, Workload, fit_models

__all__ = ["Job", "Settings", "run_jobs"]
Job = Workload


def run_jobs(
    jobs: Sequence[Workload], settings: Settings
) -> Generator[tuple[int, Block, Fits], None, None]:
    with closing(fit_models(jobs, settings)) as blocks:
        for index, block in blocks:
            each = list(block.values())
            point = np.stack([one.point for one in each], axis=1)
            bounds = np.empty((2, *point.shape[:2], len(settings.levels), point.shape[2]))
            for column, one in enumerate(each):
                for row, level in enumerate(settings.levels):
                    bounds[:, :, column, row] = one.interval(level)
            fits = {f.name: np.stack([getattr(e, f.name) for e in each], 1) for f in fields(Fits)}
            span = slice(int(each[0].fold[0]), int(each[0].fold[-1]) + 1)
            status = np.stack([one.status for one in each], axis=1)
            yield index, Block(span, status, point, *bounds), Fits(**fits)
