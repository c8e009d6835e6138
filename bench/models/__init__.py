"""The roster: built-in models, transforms, library adapters and plugins."""
