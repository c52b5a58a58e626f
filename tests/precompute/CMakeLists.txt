siglane_test(precompute_test
  SOURCES agreement_test.cc copied_test.cc key_cache_test.cc nonce_choice_test.cc
          process_guards_test.cc random_source_test.cc signing_test.cc vm_guard_test.cc
  LIBRARIES siglane_precompute siglane_core_test_support nlohmann_json::nlohmann_json)
