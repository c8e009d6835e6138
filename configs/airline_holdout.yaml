# The textbook Box-Jenkins result: the airline model on the log of AirPassengers, trained to 1958
# and tested on 1959 and 1960. The published errors are MAE 39.447, RMSE 43.184 and MAPE 8.516.

datasets: [air_passengers]

split:
  horizon: 24
  origins: 1            # a plain holdout: too little evidence for a verdict, as the run will say

models:
  - seasonal_naive
  - airline
  # The season grows with the level, and the log makes it steady. Forecasts are carried back to
  # passengers before they are scored, as medians; `bias_adjust: true` would give means.
  - {name: log_airline, model: airline, transform: log}
  - {name: log_auto_arima, model: auto_arima, transform: log}

metrics: [mae, rmse, mape]
