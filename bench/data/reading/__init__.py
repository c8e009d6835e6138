"""Reading a file or a frame into a dataset."""
