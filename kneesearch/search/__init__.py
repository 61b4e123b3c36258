"""Running a sweep: its plan, its records, tuning on Ray Tune and training on Ray Train workers."""
