"""What the ops of several dialects share: base classes, checks, and their meaning in NumPy."""
