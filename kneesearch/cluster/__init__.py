"""Setting up a cluster, and working with one from elsewhere."""
