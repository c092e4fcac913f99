"""One folder for each family. The registry imports every one, and takes its `FAMILIES`.

A folder may also hold the family's `known_issues.toml` and its planted `faults.toml`.
"""
