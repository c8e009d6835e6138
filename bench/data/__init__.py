"""From files and frames to series, and from series to folds."""
