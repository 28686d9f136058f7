"""Running a `gpu.launch`, and noticing what a real GPU never tells.

`threads.py` runs the threads. `hazards.py` watches them for races, and `counts.py` for waste.
"""
