"""What each release promised, held against this build. See docs/testing.md."""
