"""From forecasts to metrics, leaderboards, verdicts and comparisons."""
