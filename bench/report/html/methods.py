"""The methods paragraph, and the config that goes with it."""

import re
from typing import Any

import yaml

from bench.core.forecasts import TOLERATED_PERCENT
from bench.core.text import listed, plural
from bench.report.formats import levels_text
from bench.runs.manifest import OVERALL, Manifest, imported_models
from bench.scoring.measures import LARGEST_RATIO
from bench.scoring.metrics import builtin_named
from bench.scoring.verdict import METHOD

MAX_NAMED = 12
"""With more models or datasets than this, the paragraph does not name them all."""
MAX_CONFIG_LETTERS = 40_000
_METRIC_PHRASES = {
    "mase": "the mean absolute scaled error (MASE; Hyndman and Koehler, 2006), which divides each "
    "error by the in-sample mean absolute error of the seasonal naive method (the naive method, if "
    "there is no season) in its own fold",
    "smape": "the symmetric mean absolute percentage error (sMAPE, from 0 to 200)",
}
_MEANS_OVER_SERIES = ("mean", "mean of roots")


def methods_paragraph(manifest: Manifest) -> str:
    """What was done, in sentences that a paper could take."""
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
        summary, seasons = entry["summary"], entry["seasons"]
        facts = [f"{summary['series']:,} series", plural(summary["observations"], "observation")]
        if summary["frequency"] != "none":
            facts += [summary["frequency"], f"{summary['first']} to {summary['last']}"]
        periods = f"seasonal period{'s' * (len(seasons) > 1)} {listed(seasons)}"
        facts.append(periods if max(seasons) > 1 else "no season")
        sentences.append(
            f"The {entry['name']} data ({', '.join(facts)}) gave "
            f"{plural(summary['folds'], 'fold')}: {plain_split(entry['split'])}."
        )
    if len(datasets) > MAX_NAMED:
        sentences.append("The config gives the splits of the other datasets.")
    return sentences


def plain_split(description: str) -> str:
    """A split's description for a reader who has no config, and so no use for its keys."""
    description = re.sub(r" \([^()]*`[^()]*\)", "", description)
    return re.sub(r"min_train ([\d,]*\d)", r"at least \1 training values", description)


def _fitting(manifest: Manifest) -> list[str]:
    entries, datasets = manifest["config"]["models"], manifest["datasets"]
    sentences = [
        "At each origin, models were fitted afresh to the training window alone, as was any "
        "transformation or choice of form."
    ]
    exceptions = {
        "The estimates of {} were kept for several origins.": [
            entry["name"] for entry in entries if (entry.get("refit") or 1) > 1
        ],
        "The forecasts of {} were made elsewhere, and imported.": imported_models(manifest),
        "The weights of {} were pretrained on other data.": [
            entry["name"] for entry in entries if entry["model"].startswith("chronos:")
        ],
        "For {}, models that take regressors were given their actual future values.": [
            entry["name"] for entry in datasets if entry["regressors"]
        ],
        "Forecasts of {} were clipped at zero.": [
            entry["name"] for entry in datasets if entry["nonnegative"]
        ],
        "Forecasts of {} were clipped at zero where the training window had no negative value.": [
            entry["name"] for entry in datasets if entry["nonnegative"] is None
        ],
    }
    sentences += [text.format(listed(names)) for text, names in exceptions.items() if names]
    if any(entry["summary"]["missing"] for entry in datasets):
        sentences.append("Missing values were filled within each training window and not scored.")
    if failed := manifest["counts"]["failed"]:
        sentences.append(
            f"Of {plural(manifest['counts']['fits'], 'fit')}, {failed:,} failed; a failed fold was "
            "scored with the seasonal naive forecast, and a model that failed on over "
            f"{TOLERATED_PERCENT}% of a dataset's folds was not ranked there."
        )
    return sentences


def _scoring(manifest: Manifest) -> list[str]:
    ranked_by: dict[str, list[str]] = {}
    for dataset, found in manifest["findings"].items():
        if dataset != OVERALL and found["metric"]:
            ranked_by.setdefault(found["metric"], []).append(dataset)
    sentences = ["Every model was scored on the same folds."]
    for metric, datasets in ranked_by.items():
        subject = f"On {listed(datasets)}, models" if len(ranked_by) > 1 else "Models"
        sentences.append(f"{subject} were ranked by {_describe_metric(metric)}.")
    sentences.append(
        f"Skill is one minus the ratio of a model's score to that of {manifest['baseline']}."
    )
    if len(manifest["datasets"]) > 1:
        sentences.append(
            "Across datasets, it is one minus the geometric mean of those ratios, each clipped to "
            f"between {1 / LARGEST_RATIO:g} and {LARGEST_RATIO:g}."
        )
    if levels := manifest["levels"]:
        sentences.append(
            f"The {levels_text(levels)} prediction intervals were assessed by their coverage and "
            "the mean scaled interval score (Gneiting and Raftery, 2007)."
        )
    return sentences


def _describe_metric(name: str) -> str:
    metric = builtin_named(name)
    if metric is None:
        return f"{name}, averaged over series"
    meaning = metric.description.partition(";")[0]
    meaning = meaning[0].lower() + meaning[1:] if meaning[1].islower() else meaning
    phrase = _METRIC_PHRASES.get(name, f"{name.upper()} ({meaning})")
    if getattr(metric, "average", None) in _MEANS_OVER_SERIES:
        phrase += ". Each series was scored over all its folds, and these scores were averaged"
    return phrase


def _testing(manifest: Manifest) -> list[str]:
    if len(manifest["models"]) < 2:
        return []
    sentences = [METHOD]
    if any(found["critical_difference"] for found in manifest["findings"].values()):
        sentences.append("Mean ranks were compared by Nemenyi's test (Demšar, 2006).")
    return sentences


def _software(manifest: Manifest) -> list[str]:
    versions = dict(manifest["versions"])
    ours, python = versions.pop("forebench"), versions.pop("python")
    libraries = ", ".join(f"{name} {version}" for name, version in versions.items())
    return [
        f"The analysis used Forebench {ours} (Python {python}, {libraries}) "
        f"with seed {manifest['config']['seed']}."
    ]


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
