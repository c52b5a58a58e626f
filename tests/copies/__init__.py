"""Real copies of the real server, made by CRIU and QEMU. scripts/checks/ runs them."""
