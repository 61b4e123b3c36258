"""The sweep folder: what it owns, its formats, its lock and status, and its repair."""
