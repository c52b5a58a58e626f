# Every optional part at once.
image:
  repository: registry.example.net/siglane
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  pullSecrets: [registry]
cores: 4
keyCacheMiB: 1024
memoryMiB: 2048
backend: portable
nodesAreNeverRestoredFromSnapshots: true
allowUnlockedMemory: true
keys:
  secretName: siglane-encrypted-keys
  passphraseSecretName: siglane-passphrase
  bind:
    main: [64496, 4200000000]
  allowRawSigning: [main]
  agreement: [exchange]
tls:
  clientCaSecretName: routers-ca
policy:
  - identities: ["dns:router1.example.net", "unix:/run/siglane/siglane.sock"]
    keys: [main]
    methods: [SignBatch, SignPaths, ListKeys]
  - identities: ["spiffe://example.net/ns/web/sa/proxy"]
    keys: ["exch*"]
    methods: [DeriveBatch]
auditLog: true
auditDigests: true
binaryCurves: true
logFormat: text
routerKeys:
  rtr: ["rtr.rpki.svc:3323", "[2001:db8::1]:323"]
  file:
    volume:
      configMap: {name: router-keys}
    path: keys.json
  slurm: |
    {
      "slurmVersion": 1,
      "validationOutputFilters": {"prefixFilters": [], "bgpsecFilters": [{"asn": 64511}]},
      "locallyAddedAssertions": {"prefixAssertions": [], "bgpsecAssertions": []}
    }
disruptionBudget:
  maxUnavailable: 25%
autoscaling:
  enabled: true
serviceMonitor:
  enabled: true
  labels: {release: prometheus}
extraArgs: [--nonce-pool-size=4096]
podLabels: {team: routing}
podAnnotations: {example.net/owner: routing}
priorityClassName: routing
nodeSelector: {example.net/cpu-manager: static}
tolerations:
  - {key: dedicated, operator: Equal, value: routing, effect: NoSchedule}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: kubernetes.io/arch, operator: In, values: [amd64]}
