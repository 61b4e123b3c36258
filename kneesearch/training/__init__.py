"""Training, scoring and explaining one model. Nothing here knows of Ray or MLflow."""
