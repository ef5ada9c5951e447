"""The policy of the model registry: what is known of a version, and whether it may become champion."""
