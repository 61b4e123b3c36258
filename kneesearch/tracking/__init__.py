"""MLflow, in and out."""
