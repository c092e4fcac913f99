"""A user's own shapes, from the CSV file of `--problems`."""
