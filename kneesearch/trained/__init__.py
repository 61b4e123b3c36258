"""What can be done with a finished sweep: predict, explain, evaluate, export and retrain."""
