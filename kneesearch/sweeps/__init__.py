"""A sweep from its spec to its report, on the parts that `kneesearch.tune` exports."""
