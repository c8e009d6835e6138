# The eight models on all 3,003 series of the M3 competition (Makridakis and Hibon 2000).

datasets:
  - m3_yearly
  - m3_quarterly
  - m3_monthly          # for a quick look: {name: m3_monthly, limit: 50}
  - m3_other

# Each subset brings its own horizon (6, 8, 18 and 8), so one origin is the competition's split
# and the figures can stand beside published ones.
split:
  origins: 1

models:
  - naive
  - ses
  - holt
  - holt_winters        # needs a season: "not applicable" on the yearly and other series
  - ets
  - {name: arima, model: arima, params: {order: [2, 1, 2]}}
  - airline             # needs a season too
  - auto_arima

baseline: naive
metrics: [mase, smape, mae, rmse, mape]
