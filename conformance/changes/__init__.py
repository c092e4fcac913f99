"""`--changed-from`: a few cases that reach the lines of an edit."""
