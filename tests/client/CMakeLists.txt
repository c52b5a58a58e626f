add_executable(srx_cost EXCLUDE_FROM_ALL srx_cost.cc srx_driver.cc)
target_link_libraries(srx_cost PRIVATE siglane_test_support ${CMAKE_DL_LIBS})
target_compile_definitions(srx_cost PRIVATE SIGLANE_SRX_PLUGIN="$<TARGET_FILE:siglane_srx>")
add_dependencies(srx_cost siglane siglane_srx)

siglane_test(client_mock_test
             SOURCES broken_server_test.cc context_test.cc fairness_test.cc key_watch_test.cc
                     mock_server.cc replica_test.cc sending_test.cc sign_stream_test.cc
             LIBRARIES siglane_client siglane_proto)

siglane_test(client_library_test SOURCES library_fork_test.cc library_test.cc library_tls_test.cc
             LIBRARIES siglane::client)
add_dependencies(client_library_test siglane)

add_executable(library_rate EXCLUDE_FROM_ALL library_rate.cc)
# A benchmark, unlike the tests around it.
target_compile_options(library_rate PRIVATE -O2)
target_link_libraries(library_rate PRIVATE siglane::client siglane_measure
                                           siglane_proto siglane_test_support)
add_dependencies(library_rate siglane)

# For the linter. scripts/checks/client-library builds and runs them as users do.
add_library(client_examples OBJECT EXCLUDE_FROM_ALL
  ../../examples/c/sign_and_verify.c ../../examples/cpp/sign.cc)
target_link_libraries(client_examples PRIVATE siglane::client)
