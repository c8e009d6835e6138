# A panel model of your own, which learns from all series at once, beside the built-in ones.
# docs/plugins.md has the whole contract.

datasets:
  - {name: sales, path: data/sales.csv}

split:
  horizon: 6
  origins: 6
  step: 4

models:
  - seasonal_naive
  - ets
  - auto_arima
  - {name: pooled, model: "plugins/pooled.py:pooled", grid: {lags: [6, 13]}}
