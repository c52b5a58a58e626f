siglane_test(fleet_test SOURCES fleet_test.cc LIBRARIES siglane_client)
add_dependencies(fleet_test siglane)
target_compile_definitions(fleet_test
  PRIVATE SIGLANE_HAPROXY_CONFIG="${PROJECT_SOURCE_DIR}/deploy/haproxy.cfg")
