"""The part of docs/papers.md that runs other programs."""
