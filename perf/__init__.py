"""Benchmarks. Run one from the checkout, as in `python -m perf.headline`."""
