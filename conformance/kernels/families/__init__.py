"""One folder for each family. `testgen/families/` has a folder of the same name, which registers it."""
