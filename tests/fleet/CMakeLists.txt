siglane_test(watching_test SOURCES watching_test.cc LIBRARIES siglane_test_server)

siglane_test(fleet_test SOURCES fleet_test.cc LIBRARIES siglane_test_server siglane_client)
target_compile_definitions(fleet_test
  PRIVATE SIGLANE_HAPROXY_CONFIG="${PROJECT_SOURCE_DIR}/deploy/haproxy.cfg")
