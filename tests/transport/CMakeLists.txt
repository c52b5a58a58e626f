find_library(SIGLANE_nghttp2_LIBRARY nghttp2 REQUIRED)
add_library(siglane_floods STATIC crowd.cc floods.cc)
target_link_libraries(siglane_floods
  PUBLIC siglane_test_server PRIVATE ZLIB::ZLIB "${SIGLANE_nghttp2_LIBRARY}")

siglane_test(transport_test
  SOURCES listeners_test.cc overload_test.cc LIBRARIES siglane_floods)

add_executable(overload_benchmark overload_benchmark.cc)
target_link_libraries(overload_benchmark PRIVATE siglane_floods)
