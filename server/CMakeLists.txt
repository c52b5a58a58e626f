find_package(tomlplusplus CONFIG REQUIRED)

# The server compiles in two parts, so that each library's headers are read
# once. The first has what runs for each call or item, with gRPC and Protobuf.
file(GLOB per_call CONFIGURE_DEPENDS rpc/*.cc services/*.cc keys/*.cc access/access.cc
     access/audit_log.cc access/policy.cc monitoring/log.cc monitoring/metrics.cc
     router_keys/router_key_store.cc)
list(FILTER per_call EXCLUDE REGEX "/tls_handshakes.cc$")
# The second has start-up, reloads and monitoring, with Asio and TOML. -O1 is the
# least for it, since the linker may pick its copy of a template that both use.
file(GLOB_RECURSE upkeep CONFIGURE_DEPENDS *.cc)
list(REMOVE_ITEM upkeep ${per_call})
add_library(siglane_server_upkeep OBJECT ${upkeep})
target_compile_options(siglane_server_upkeep PRIVATE $<$<CONFIG:Release>:-O1>)
add_library(siglane_server STATIC ${per_call} $<TARGET_OBJECTS:siglane_server_upkeep>)

foreach(part IN ITEMS siglane_server siglane_server_upkeep)
  set_target_properties(${part} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  target_compile_definitions(${part} PRIVATE SIGLANE_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${part}
    PUBLIC siglane_bgpsec siglane_proto absl::any_invocable absl::flat_hash_map
    PRIVATE siglane_health_proto Boost::headers
            prometheus-cpp::core absl::synchronization Threads::Threads
            OpenSSL::SSL absl::time tomlplusplus::tomlplusplus
            "${SIGLANE_systemd_LIBRARY}")
  if(gRPC_VERSION VERSION_GREATER_EQUAL 1.65)
    target_compile_definitions(${part} PRIVATE SIGLANE_GRPC_LOGS_THROUGH_ABSEIL)
    target_link_libraries(${part}
      PRIVATE absl::log_globals absl::log_initialize absl::log_sink_registry)
  endif()
endforeach()
