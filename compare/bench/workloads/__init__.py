"""What is timed. Each workload turns the settings into cases."""
