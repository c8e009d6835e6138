"""The run folder: writing it, publishing it and reading it back."""
