# A service mesh does TLS, and the network policy picks the clients.
insecure: true
nonces: deterministic
cores: 1
keys:
  secretName: siglane-keys
networkPolicy:
  monitors: []
