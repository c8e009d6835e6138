"""Seasonal ARIMA with regressors, by exact maximum likelihood, and the search for its orders."""
