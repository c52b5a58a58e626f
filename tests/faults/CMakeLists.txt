find_library(SIGLANE_nghttp2_LIBRARY nghttp2 REQUIRED)
set(floods ../transport/crowd.cc ../transport/floods.cc)
set(libraries siglane_test_server ZLIB::ZLIB "${SIGLANE_nghttp2_LIBRARY}")

# These limit, time or flood the server, which the sanitizers would upset.
file(GLOB sources CONFIGURE_DEPENDS *_test.cc ../transport/*_test.cc)
siglane_test(faults_test
  SOURCES ${sources} ${floods} ../bgpsec/oracle.cc ../fleet/watching_test.cc
  LIBRARIES ${libraries} siglane_server nlohmann_json::nlohmann_json)

add_executable(overload_benchmark EXCLUDE_FROM_ALL ../transport/overload_benchmark.cc ${floods})
target_link_libraries(overload_benchmark PRIVATE ${libraries})
