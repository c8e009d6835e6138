# A common tutorial fits these six models to New York births and compares their in-sample errors.
# A model with many parameters can fit the past well and still forecast badly, so here they are
# ranked on months that they have not seen. report.html shows both kinds of error side by side.

datasets: [ny_births]

split:
  horizon: 12
  origins: 4

models:
  - ses
  - holt
  - holt_winters
  - ets
  - {name: arima_10_1_1, model: arima, params: {order: [10, 1, 1]}}   # ten lags, but no season
  - auto_arima

baseline: ses
metrics: [rmse, mape, mae, mase]
