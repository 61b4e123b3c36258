"""Warm Ray Train workers, and the Ray that they run on."""
