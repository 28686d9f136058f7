"""Times. `check` uses `timing` for each stage, and `tuning` uses `check` for each setting."""
