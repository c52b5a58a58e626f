# What the benchmarks and the load generator share. It needs no gRPC.
add_library(siglane_measure STATIC corpus.cc openssl_peer.cc race.cc)
target_link_libraries(siglane_measure PUBLIC siglane_precompute Threads::Threads)

add_subdirectory(bench)
