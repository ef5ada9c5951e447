"""Studies, their scheduling, and the workers that fit their trials."""
