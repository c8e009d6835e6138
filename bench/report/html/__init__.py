"""The HTML report of a run, and its leaderboards in a notebook."""
