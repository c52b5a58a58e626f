siglane_test(secrets_test
  SOURCES guards_test.cc memory_test.cc nonces_test.cc protection_test.cc
          random_source_test.cc
  LIBRARIES siglane_test_server siglane_core_test_support siglane_precompute
            nlohmann_json::nlohmann_json)
