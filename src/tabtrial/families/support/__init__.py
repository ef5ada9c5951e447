"""What the families share: preprocessing, resampling, early stopping, and exporting trees. None is a family."""
