"""Working with a whole model: calling it as a function, profiling it, and cutting a layer out."""
