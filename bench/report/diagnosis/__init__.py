"""A diagnosis as a page and as a summary in the terminal."""
