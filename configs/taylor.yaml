# Half-hourly electricity demand, with a daily and a weekly season (Taylor 2003).
# The models of one season see the day alone, unless their entry gives them the week.
datasets: [taylor]
split: {horizon: 48, origins: 14}
models:
  - seasonal_naive
  - {name: last_week, model: seasonal_naive, season: 336}
  - ets
  - auto_arima
  - mstl
  - boosted
  - auto
metrics: [mase, mape]
