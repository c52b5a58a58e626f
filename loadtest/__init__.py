"""Benchmarks, and networks of real daemons."""
