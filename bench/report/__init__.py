"""Figures, pages and printed tables, from a finished run or diagnosis alone."""
