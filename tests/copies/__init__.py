"""Real copies of the real server, made by CRIU and QEMU. scripts/check-* run them."""
