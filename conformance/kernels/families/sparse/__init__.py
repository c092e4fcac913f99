"""GEMMs whose A has at most two values that are not zero in every four along K."""
