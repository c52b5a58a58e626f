# values.schema.json refuses unknown names, and the combinations noted here.

image:
  # No image is published: build the Dockerfile, and push it to your registry.
  repository: localhost/siglane
  tag: ""  # The chart's appVersion.
  digest: ""  # sha256:..., in place of the tag.
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names.

# Without autoscaling.
replicas: 3

# Whole cores for each replica, with a worker on each. The workers are pinned
# where the kubelet's static CPU manager gives the pod those cores for itself.
cores: 2
keyCacheMiB: 512
# Request and limit. 0 stands for the least that is safe: keyCacheMiB + 384.
memoryMiB: 0
# auto, portable, arm64, adx, avx2, avx512 or ifma. Any but auto stops a pod whose CPU lacks it.
backend: auto

# As in a Service: [IPv6] on an IPv6 cluster, [IPv4, IPv6] or [IPv6, IPv4] for
# both. Empty serves IPv4 alone.
ipFamilies: []

# Set this only if no node or container is ever cloned or restored, from a
# snapshot or a checkpoint, while it runs. Two copies of one nonce pool would
# reveal the private keys.
nodesAreNeverRestoredFromSnapshots: false
# hedged, deterministic, auto, or pool, which needs the statement above. With auto
# each replica takes the pool if its guards cover the node, and else hedged. Empty
# stands for pool with that statement, and hedged without.
nonces: ""
# Start even if the runtime's lock limit is too low. Only for nodes without swap.
allowUnlockedMemory: false

keys:
  # A Secret with a private key in each entry, such as router.pem for the id
  # "router", and the other files that `siglane rotate` makes. Without one, the
  # replicas only verify. With one, they need mutual TLS and a policy.
  secretName: ""
  # For encrypted keys: a Secret with the entry "passphrase".
  passphraseSecretName: ""
  # The AS numbers that a key may sign paths for, as in {router: [64496]}.
  bind: {}
  # Ids of bound keys that may sign any digest too.
  allowRawSigning: []
  # Ids of the keys that are for key agreement, not for signing.
  agreement: []

tls:
  # A Secret with tls.crt and tls.key. A renewal is picked up without a restart.
  secretName: siglane-tls
  # Whether clients must show a certificate.
  mutual: true
  # A Secret whose ca.crt issued the clients' certificates. Empty: the one above.
  clientCaSecretName: ""

# Plain TCP in place of TLS, for a mesh that does it instead. Whoever reaches the
# port can then use the keys, so with keys this needs the network policy.
insecure: false

# Who may use which keys. A client that is not named can only verify.
#   - identities: ["spiffe://example.org/ns/bgp/sa/router"]
#     keys: [router]
#     methods: [SignPaths]
policy: []

# A line on standard output for each key, rule, signing call or denial.
auditLog: false
# Those of signing calls also get a hash of their digests, for `siglane audit`.
auditDigests: false
# Serve the deprecated binary curves, such as sect163k1.
binaryCurves: false
logFormat: json

routerKeys:
  # RTR caches as HOST:PORT, the preferred one first.
  rtr: []
  # A validator's JSON: any source of a volume, and the file's path in it.
  #   volume: {persistentVolumeClaim: {claimName: rpki-client}}
  #   path: json
  file: {}
  # The text of a SLURM file: --set-file routerKeys.slurm=FILE.
  slurm: ""

# Clients are asked to reconnect this often, and so find new replicas.
maxConnectionAgeSeconds: 300
# A replica that is told to stop serves this much longer, while its address
# leaves the DNS.
shutdownDelaySeconds: 5
# A rollout waits this long after each new replica, as for its first router keys.
minReadySeconds: 10

disruptionBudget:
  enabled: true
  maxUnavailable: 1

autoscaling:
  enabled: false
  minReplicas: 3
  maxReplicas: 12
  cpuPercent: 60

# Each list holds peers, as in a NetworkPolicy. An empty one admits no one.
networkPolicy:
  enabled: true
  clients:
    - podSelector:
        matchLabels:
          siglane-client: "true"
  monitors:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

# More flags of `siglane serve`, each as --flag=value, but none that a value above sets.
extraArgs: []

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
