"""What a run leaves behind: its MLflow runs and its model, and the private state from which it can be resumed."""
