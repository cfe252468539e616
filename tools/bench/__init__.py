"""Time programs, and judge the timings."""
