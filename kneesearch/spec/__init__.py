"""The spec: its schema, its loading and the design that follows from it. Loads without NumPy or torch."""
