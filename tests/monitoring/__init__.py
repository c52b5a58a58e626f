"""The checks of scripts/check-monitoring."""
