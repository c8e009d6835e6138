"""A run or a comparison as text: for the terminal, or as CSV, Markdown or LaTeX."""
