"""The Box-Jenkins method on one series, with a module for each of its seven steps.

`analysis.analyse` runs them in order: examine, transform, decompose, identify, estimate, check and
forecast. `record` turns the result into diagnosis.json, and `bench.report.diagnosis` into a page.
"""
