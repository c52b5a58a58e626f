find_package(tomlplusplus CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(siglane_server STATIC ${sources})
target_compile_definitions(siglane_server PRIVATE SIGLANE_VERSION="${PROJECT_VERSION}")
target_link_libraries(siglane_server
  PUBLIC siglane_bgpsec siglane_proto absl::flat_hash_map
  PRIVATE siglane_health_proto Boost::headers
          prometheus-cpp::core absl::synchronization Threads::Threads
          OpenSSL::SSL absl::time tomlplusplus::tomlplusplus
          "${SIGLANE_systemd_LIBRARY}")
if(gRPC_VERSION VERSION_GREATER_EQUAL 1.65)
  target_compile_definitions(siglane_server PRIVATE SIGLANE_GRPC_LOGS_THROUGH_ABSEIL)
  target_link_libraries(siglane_server
    PRIVATE absl::log_globals absl::log_initialize absl::log_sink_registry)
endif()
