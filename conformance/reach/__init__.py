"""Which lines of the headers a case reaches."""
