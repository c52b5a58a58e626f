"""The gateway, run by scripts/checks/gateway."""
