"""Says which accesses a program orders. Instructions only tell it what happened."""
