datasets:
  - {name: shops, path: shops.csv, time: month, id: [shop, item], value: units, regressors: promo}
  - {name: gauge, path: gauge.csv, time: t, value: level, season: 4, split: {gap: 1, window: 24}}
split: {horizon: 3, origins: 4}
models:
  - seasonal_naive
  - {name: log_drift, model: drift, transform: log}
  - {name: promo_arima, model: arima, params: {order: [1, 1, 0]}}
  - {name: library, model: "statsforecast:SeasonalWindowAverage", params: {window_size: 2}}
  - {name: mine, model: "mine.py:recent_median", params: {window: 5}}
  - {name: broken, model: "mine.py:broken"}
  - {name: blend, model: ensemble, params: {of: [seasonal_naive, log_drift]}}
  - {name: pick, model: select, params: {of: [seasonal_naive, log_drift, promo_arima]}}
metrics: [mase, mae, rmse]
levels: [80, 95]
