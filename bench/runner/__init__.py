"""Fitting in parallel: batches, worker pools and the cache."""
