# What the benchmarks and the load generator share. It needs no gRPC.
add_library(siglane_measure STATIC corpus.cc openssl_peer.cc race.cc)
target_link_libraries(siglane_measure PUBLIC siglane_precompute Threads::Threads)

add_library(siglane_loadtest STATIC
  as_paths.cc connection.cc driver.cc histogram.cc key_handover.cc line_reader.cc report.cc
  run.cc signature_audit.cc signature_workload.cc signed_table.cc
  table_report.cc table_run.cc table_workloads.cc)
target_link_libraries(siglane_loadtest
  PUBLIC siglane_bgpsec siglane_client siglane_measure siglane_proto
  PRIVATE absl::str_format LibLZMA::LibLZMA nlohmann_json::nlohmann_json)

add_subdirectory(bench)
