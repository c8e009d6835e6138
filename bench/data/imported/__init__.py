"""Forecasts that were made elsewhere.

1. `rows` reads each table of them, and places its rows in a dataset by id and time.
2. `forecasts` joins the tables, and keeps one forecast for each cutoff and target.
3. `folds` cuts the dataset where those forecasts were made.
"""
