# Replicas that sign for one client, over mutual TLS.
keys:
  secretName: siglane-keys
policy:
  - identities: ["dns:router1.example.net"]
    keys: [main]
    methods: [SignBatch]
