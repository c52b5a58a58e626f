siglane_test(bgpsec_test
  SOURCES dump_test.cc examples_test.cc oracle.cc router_keys_test.cc
          rtr_client_test.cc signing_test.cc validation_test.cc
  LIBRARIES siglane_bgpsec nlohmann_json::nlohmann_json)
