"""GEMMs that run many problems in one launch, and find their matrices through arrays of pointers."""
