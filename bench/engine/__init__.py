"""Compiled kernels on plain arrays: least squares, ARIMA and ETS."""
