"""What a sweep has to do: its checks, its searches, and the runs that follow from them. Nothing here starts Ray."""
