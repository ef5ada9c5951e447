"""What each command does, as a few steps that hand on finished values."""
