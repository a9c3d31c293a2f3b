"""Each kind of file or frame, opened as rows of cells; and writing a table back."""
