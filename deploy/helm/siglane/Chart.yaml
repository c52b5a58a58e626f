apiVersion: v2
name: siglane
description: Replicas of a gRPC service that signs and verifies ECDSA in batches
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
