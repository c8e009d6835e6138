"""The types that every layer shares. Imports NumPy and nothing heavier."""
