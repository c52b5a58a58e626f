# What the benchmarks and the load generator share. It needs no gRPC.
file(GLOB sources CONFIGURE_DEPENDS measure/*.cc)
add_library(siglane_measure STATIC ${sources})
target_link_libraries(siglane_measure PUBLIC siglane_precompute Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS driver/*.cc signatures/*.cc table/*.cc)
add_library(siglane_loadtest STATIC ${sources})
target_link_libraries(siglane_loadtest
  PUBLIC siglane_bgpsec siglane_client siglane_measure siglane_proto
  PRIVATE siglane_files)

add_subdirectory(bench)
add_subdirectory(pkcs11)
add_subdirectory(papers)

add_executable(siglane_table EXCLUDE_FROM_ALL feed/main.cc)
target_link_libraries(siglane_table PRIVATE siglane_loadtest siglane_gateway_routes)
