"""One of CUTLASS's numeric converters, applied to many values."""
