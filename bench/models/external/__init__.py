"""Models whose code is not ours: plugins, objects from Python, and other libraries."""
