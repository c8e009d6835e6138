# Eight classic models on two classic series. Run it with:
#   forebench run configs/quickstart.yaml

datasets:               # `forebench list datasets` shows the other built-in ones
  - air_passengers      # monthly airline passengers, 1949 to 1960: a trend, and a season that grows
  - ny_births           # monthly New York births, 1946 to 1951: short, with a steady season

# One holdout can flatter any model, so each is tested from several origins. At every origin it is
# refitted on the past alone, and forecasts the next `horizon` months.
split:
  horizon: 12
  origins: 8            # counted back from the end; births has room for only four
  step: 12              # months between origins: no month is scored twice
  min_train: 24         # two seasons, the least that a seasonal model can learn from
  window: expanding     # train on everything up to the origin; a number keeps only that many

models:
  - naive               # repeats the last value: the bar that a model must clear
  - ses                 # exponential smoothing of a level
  - holt                # ... and a trend
  - holt_winters        # ... and an additive season
  - ets                 # picks among the smoothing forms by AICc, at every origin
  - {name: arima, model: arima, params: {order: [2, 1, 2]}}   # a manual ARIMA, with no season
  - airline             # Box and Jenkins' SARIMA (0,1,1)(0,1,1)
  - auto_arima          # searches for the orders, at every origin

baseline: naive         # skill is the share of this model's error that another one removes

# The first metric ranks. MASE has no unit, so it compares across series: under 1 is a smaller
# error than "the same month last year" made in training.
metrics: [mase, mae, rmse, mape, smape]

# Add `levels: [80, 95]` to score prediction intervals too.
