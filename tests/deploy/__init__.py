"""Checks of the package, the unit and the chart. scripts/check-* run them."""
