# What the benchmarks and the load generator share. It needs no gRPC.
add_library(siglane_measure STATIC corpus.cc openssl_peer.cc race.cc)
target_link_libraries(siglane_measure PUBLIC siglane_precompute Threads::Threads)

add_library(siglane_loadtest STATIC
  driver.cc histogram.cc report.cc run.cc signature_audit.cc
  signature_workload.cc)
target_link_libraries(siglane_loadtest
  PUBLIC siglane_client siglane_measure
  PRIVATE absl::flat_hash_map absl::str_format nlohmann_json::nlohmann_json)

add_subdirectory(bench)
