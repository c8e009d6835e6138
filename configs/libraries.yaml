# The eight models three times over: built in, from statsforecast, and from sktime.
# The libraries run unpatched, so a gap between rows of one model is a gap between estimators.

datasets: [air_passengers]

split:
  horizon: 12
  origins: 4

models:
  - seasonal_naive
  - naive
  - ses
  - holt
  - holt_winters
  - ets
  - {name: arima, model: arima, params: {order: [2, 1, 2]}}
  - airline
  - auto_arima

  # `statsforecast:Name` is any of its model classes. `season_length` is passed unasked.
  - {name: sf_naive, model: "statsforecast:Naive"}
  - {name: sf_ses, model: "statsforecast:SimpleExponentialSmoothingOptimized"}
  - {name: sf_holt, model: "statsforecast:Holt"}
  - {name: sf_holt_winters, model: "statsforecast:HoltWinters"}
  - {name: sf_ets, model: "statsforecast:AutoETS"}
  - {name: sf_arima, model: "statsforecast:ARIMA", params: {order: [2, 1, 2]}}
  - name: sf_airline
    model: statsforecast:ARIMA
    params: {order: [0, 1, 1], seasonal_order: [0, 1, 1]}
  - {name: sf_auto_arima, model: "statsforecast:AutoARIMA"}

  # `sktime:Name` is any of its forecasters. `sp` is passed unasked, and would make the first of
  # these a seasonal naive: a value in `params` always stands.
  - {name: sk_naive, model: "sktime:NaiveForecaster", params: {sp: 1}}
  - {name: sk_ses, model: "sktime:ExponentialSmoothing"}
  - {name: sk_holt, model: "sktime:ExponentialSmoothing", params: {trend: add}}
  - name: sk_holt_winters
    model: sktime:ExponentialSmoothing
    params: {trend: add, seasonal: add}
  - {name: sk_ets, model: "sktime:AutoETS", params: {auto: true}}
  - {name: sk_arima, model: "sktime:StatsModelsARIMA", params: {order: [2, 1, 2]}}
  - name: sk_airline
    model: sktime:StatsModelsARIMA
    params: {order: [0, 1, 1], seasonal_order: [0, 1, 1, 12]}   # here the season is in the order
  # sktime's own auto-ARIMA needs `pip install pmdarima`:
  # - {name: sk_auto_arima, model: "sktime:AutoARIMA"}
