"""One series and its backtest forecasts as a matplotlib figure, for `forebench plot`."""
