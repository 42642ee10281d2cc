"""Maximum likelihood estimation for observed data."""
