version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  # gRPC's own health protocol, whose names are not ours to choose.
  ignore:
    - proto/grpc
