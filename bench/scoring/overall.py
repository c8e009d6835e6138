"""The ranking over several datasets."""

import numpy as np
import pandas as pd

from bench.core.text import listed
from bench.scoring.breakdowns import contest_tables
from bench.scoring.leaderboard import Standing
from bench.scoring.ranks import ALPHA, Contest, contest, places
from bench.scoring.verdict import percent


def score_overall(standings: dict[str, Standing], baseline: str) -> Standing:
    """Each dataset counts once. Only the models that are ranked on every dataset take part."""
    everyone = pd.DataFrame([standing.badness for standing in standings.values()], dtype=float)
    scores = everyone.dropna(axis="columns")
    names = list(scores.columns)
    if not names:
        return Standing({}, ["No model is ranked on every dataset, so there is no overall rank."])
    notes = []
    if absent := [name for name in everyone.columns if name not in names]:
        notes.append(f"Left out, as not ranked on every dataset: {listed(absent)}.")

    badness = scores.to_numpy()
    rivalry = contest(badness)
    base = scores[baseline].to_numpy() if baseline in names else np.full(len(scores), np.nan)
    if ((base > 0) & np.isfinite(base)).all() and (badness >= 0).all():
        with np.errstate(all="ignore"):
            ratio = np.exp(np.log(badness / base[:, None]).mean(axis=0))
        ranks = places(np.where(np.isnan(ratio), np.inf, ratio))
    else:
        ratio, ranks = np.full(len(names), np.nan), places(rivalry.mean_ranks)
        notes.append(
            f"Ranked by mean rank: skill needs the baseline, {baseline}, to be ranked and "
            "scores to be above zero on every dataset."
        )
    # Its draw against itself is no part of a model's record.
    wins = (rivalry.win_rates.sum(axis=1) - 0.5) / (len(names) - 1 or np.nan)
    table = pd.DataFrame(
        {"rank": ranks, "model": names, "skill": 1 - ratio}
        | {"win_rate": wins, "mean_rank": rivalry.mean_ranks}
    ).sort_values("rank", kind="stable")
    sentences = [_lead(table, len(scores), baseline), *_separation(rivalry, names)]
    return Standing({"overall": table} | contest_tables(rivalry, names), sentences, notes, rivalry)


def _lead(table: pd.DataFrame, datasets: int, baseline: str) -> str:
    leaders, skill = list(table["model"][table["rank"] == 1]), table["skill"].iloc[0]
    lead = f"{listed(leaders)} {'leads' if len(leaders) == 1 else 'share the lead'}"
    gain = f", with {percent(skill)} less error than the baseline, {baseline}" if skill > 0 else ""
    return f"Over {datasets} datasets, {lead}{gain}."


def _separation(rivalry: Contest, names: list[str]) -> list[str]:
    if rivalry.friedman_p is None or rivalry.critical_difference is None:
        return []
    behind = rivalry.mean_ranks - rivalry.mean_ranks.min() > rivalry.critical_difference
    if rivalry.friedman_p >= ALPHA or not behind.any():
        return ["The ranks over datasets do not tell the models apart; see each one's verdict."]
    worse = [name for name, far in zip(names, behind, strict=True) if far]
    best = names[rivalry.mean_ranks.argmin()]
    return [f"By mean rank, {best} is clearly ahead of {listed(worse)}, and of no other."]
