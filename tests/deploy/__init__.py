"""Checks of the package, the unit and the chart. scripts/checks/ runs them."""
