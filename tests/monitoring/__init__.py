"""The checks of scripts/checks/monitoring."""
