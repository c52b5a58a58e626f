siglane_test(precompute_test
  SOURCES guards_test.cc key_cache_test.cc signing_test.cc
  LIBRARIES siglane_precompute siglane_core_test_support)
