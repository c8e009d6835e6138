"""The methods paragraph, and the config that goes with it."""

import re
from typing import Any

import yaml

from bench.core.errors import plural
from bench.core.forecasts import TOLERATED_PERCENT
from bench.core.text import listed
from bench.report.formats import levels_text
from bench.runs.manifest import Manifest
from bench.scoring.metrics import POINT_METRICS, level_in
from bench.scoring.significance import METHOD

MAX_NAMED = 12
MAX_CONFIG_LETTERS = 40_000
_NAMES = {
    "mase": "the mean absolute scaled error (MASE; Hyndman and Koehler, 2006), which divides each "
    "error by the in-sample mean absolute error of the seasonal naive method (the naive method, if "
    "there is no season) in its own fold",
    "smape": "the symmetric mean absolute percentage error (sMAPE, from 0 to 200)",
}


def methods_paragraph(manifest: Manifest) -> str:
    ranking = ["No model could be ranked."]
    if any(found["metric"] for found in manifest["findings"].values()):
        ranking = [*_scoring(manifest), *_testing(manifest)]
    return " ".join([*_data(manifest), *_fitting(manifest), *ranking, *_software(manifest)])


def _data(manifest: Manifest) -> list[str]:
    models, datasets = manifest["models"], manifest["datasets"]
    roster = f" ({', '.join(models)})" if len(models) <= MAX_NAMED else ""
    sentences = [
        f"We evaluated {plural(len(models), 'forecasting model')}{roster} on "
        f"{plural(len(datasets), 'dataset')} by rolling-origin backtesting."
    ]
    for entry in datasets[:MAX_NAMED]:
        summary = entry["summary"]
        facts = [f"{summary['series']:,} series", plural(summary["observations"], "observation")]
        if summary["frequency"] != "none":
            facts += [summary["frequency"], f"{summary['first']} to {summary['last']}"]
        facts.append(f"seasonal period {entry['season']}" if entry["season"] > 1 else "no season")
        split = re.sub(r"min_train (\S+)", r"at least \1 training values", entry["split"])
        sentences.append(
            f"The {entry['name']} data ({', '.join(facts)}) gave "
            f"{plural(summary['folds'], 'fold')}: {split}."
        )
    if len(datasets) > MAX_NAMED:
        sentences.append("The config gives the splits of the other datasets.")
    return sentences


def _fitting(manifest: Manifest) -> list[str]:
    sentences = [
        "At each origin, a model saw the training window alone, as did any transformation or "
        "choice of form."
    ]
    entries = manifest["config"]["models"]
    if reused := [entry["name"] for entry in entries if (entry.get("refit") or 1) > 1]:
        sentences.append(f"Estimates were reused between origins for {listed(reused)} only.")
    else:
        sentences.append("Every model was fitted afresh at each origin.")
    if any(entry["summary"]["missing"] for entry in manifest["datasets"]):
        sentences.append("Missing values were filled within each training window and not scored.")
    if clipped := [entry["name"] for entry in manifest["datasets"] if entry["nonnegative"]]:
        sentences.append(f"Forecasts of {listed(clipped)} were clipped at zero.")
    if failed := manifest["counts"]["failed"]:
        sentences.append(
            f"Of {plural(manifest['counts']['fits'], 'fit')}, {failed:,} failed; a failed fold was "
            "scored with the seasonal naive forecast, and a model that failed on over "
            f"{TOLERATED_PERCENT}% of a dataset's folds was not ranked there."
        )
    return sentences


def _scoring(manifest: Manifest) -> list[str]:
    first = manifest["metrics"][0]
    described = {metric.name: metric.description.partition(";")[0] for metric in POINT_METRICS}
    name = f"{first.upper()} ({described[first].lower()})" if first in described else first
    sentences = [
        f"Models were ranked by {_NAMES.get(first, name)}.",
        "Every model was scored on the same folds.",
        "Errors and actuals were totalled over all series, origins and steps."
        if first == "wape"
        else "Each series was scored over all its origins and steps, and the scores were averaged "
        "over series without weights.",
        f"Skill is one minus the ratio of a model's score to that of {manifest['baseline']}.",
    ]
    sentences += [
        f"On {dataset}, where that metric is undefined, they were ranked by {found['metric']}."
        for dataset, found in manifest["findings"].items()
        if found["metric"] not in (first, None)
    ]
    if len(manifest["datasets"]) > 1:
        sentences.append("Across datasets, it is one minus the geometric mean of those ratios.")
    if levels := manifest["levels"]:
        sentences.append(
            f"The {levels_text(levels)} prediction intervals were assessed by their coverage and "
            "the mean scaled interval score (Gneiting and Raftery, 2007)."
        )
    return sentences


def _testing(manifest: Manifest) -> list[str]:
    if len(manifest["models"]) < 2:
        return []
    sentences = [METHOD]
    if any(found["critical_difference"] for found in manifest["findings"].values()):
        sentences.append(
            "Mean ranks were compared by the Friedman and Nemenyi tests (Demšar, 2006)."
        )
    return sentences


def _software(manifest: Manifest) -> list[str]:
    versions = dict(manifest["versions"])
    ours, python = versions.pop("forebench"), versions.pop("python")
    libraries = ", ".join(f"{name} {version}" for name, version in versions.items())
    return [
        f"The analysis used Forebench {ours} (Python {python}, {libraries}) "
        f"with seed {manifest['config']['seed']}."
    ]


def metric_glossary(metrics: list[str]) -> dict[str, str]:
    known = {metric.name: metric.description for metric in POINT_METRICS}
    known["pinball"] = "Scaled pinball loss, averaged over the bounds of all intervals"
    for metric in metrics:
        if level := level_in(metric):
            known[metric] = (
                f"Percentage of actuals inside the {level:g}% interval"
                if metric.startswith("coverage")
                else f"Mean scaled interval score: the {level:g}% interval's width plus its misses"
            )
    return {metric: known.get(metric, "A plugin's metric; lower is better") for metric in metrics}


def config_text(manifest: Manifest) -> str:
    """The config as YAML, with a bare name for an entry that says no more."""
    config = dict(manifest["config"])
    for key in ("datasets", "models"):
        config[key] = [_brief(entry) for entry in config[key]]
    text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None)
    if len(text) > MAX_CONFIG_LETTERS:
        return f"{text[:MAX_CONFIG_LETTERS]}\n# Cut short here. run.json holds all of it."
    return text


def _brief(entry: dict[str, Any]) -> Any:
    said = {key: value for key, value in entry.items() if value != {}}
    bare = said in ({"name": entry["name"]}, dict.fromkeys(("name", "model"), entry["name"]))
    return entry["name"] if bare else said
