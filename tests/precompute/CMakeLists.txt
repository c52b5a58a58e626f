siglane_test(precompute_test
  SOURCES agreement_test.cc guards_test.cc key_cache_test.cc signing_test.cc
  LIBRARIES siglane_precompute siglane_core_test_support)
