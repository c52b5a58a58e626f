"""Measures this machine and writes the figures of docs/performance.md."""
