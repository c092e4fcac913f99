"""One case from its build to its verdict, and the settings, tools and device of a run."""
