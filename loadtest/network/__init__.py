"""Routing daemons behind gateways, all on loopback."""
