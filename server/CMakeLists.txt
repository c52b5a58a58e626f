file(GLOB sources CONFIGURE_DEPENDS *.cc rpc/*.cc)
add_library(siglane_server STATIC ${sources})
target_compile_definitions(siglane_server PRIVATE SIGLANE_VERSION="${PROJECT_VERSION}")
target_link_libraries(siglane_server
  PUBLIC siglane_bgpsec siglane_proto absl::flat_hash_map
  PRIVATE siglane_health_proto gRPC::grpc++_reflection Boost::headers
          prometheus-cpp::core spdlog::spdlog absl::synchronization Threads::Threads)
