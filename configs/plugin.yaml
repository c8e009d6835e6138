# Your own models, ranked beside the built-in ones. docs/plugins.md has the whole contract.
# A config that names a plugin runs that code, so read one that you were sent before you run it.

datasets: [air_passengers]

split:
  horizon: 12
  origins: 8
  step: 6

models:
  - seasonal_naive
  - ets

  # `file.py:name`, relative to this config. `params` become the function's keyword arguments.
  - {name: median, model: "plugins/mine.py:moving_median", params: {window: 6}}

  # `grid` makes one entry for each value. This model gives intervals of its own.
  - {name: growth, model: "plugins/mine.py:seasonal_growth", grid: {seasons: [1, 3]}}

  # A plugin gets what a built-in gets: a transform, and intervals from its own past errors.
  - name: log_harmonic
    model: plugins/mine.py:Harmonic     # a class: built anew for each fold, and told the season
    params: {harmonics: 4}
    transform: log
    intervals: bootstrap

levels: [80]

# A metric can be a plugin too. The first one ranks.
metrics: [mase, mae, "plugins/costs.py:stock_cost"]
