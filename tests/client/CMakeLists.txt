add_library(siglane_test_keyed_server STATIC keyed_server.cc)
target_link_libraries(siglane_test_keyed_server PUBLIC siglane_test_support)
target_compile_definitions(siglane_test_keyed_server
                           PUBLIC SIGLANE_BINARY="$<TARGET_FILE:siglane>")

# The driver links neither the plugin nor gRPC, just as a daemon does not.
add_library(siglane_test_srx_driver STATIC srx_driver.cc)
target_link_libraries(siglane_test_srx_driver
                      PUBLIC siglane_test_keyed_server ${CMAKE_DL_LIBS})
target_compile_definitions(siglane_test_srx_driver
                           PUBLIC SIGLANE_SRX_PLUGIN="$<TARGET_FILE:siglane_srx>")

siglane_test(srx_test SOURCES srx_test.cc
             LIBRARIES siglane_test_srx_driver nlohmann_json::nlohmann_json)
add_dependencies(srx_test siglane siglane_srx)

add_executable(srx_cost srx_cost.cc)
target_link_libraries(srx_cost PRIVATE siglane_test_srx_driver)
add_dependencies(srx_cost siglane siglane_srx)

siglane_test(client_mock_test
             SOURCES broken_server_test.cc fairness_test.cc mock_server.cc replica_test.cc
                     sending_test.cc
             LIBRARIES siglane_client siglane_proto)

siglane_test(client_library_test SOURCES library_test.cc
             LIBRARIES siglane::client siglane_test_keyed_server)
add_dependencies(client_library_test siglane)

add_executable(library_rate library_rate.cc)
# A benchmark, unlike the tests around it.
target_compile_options(library_rate PRIVATE -O2)
target_link_libraries(library_rate PRIVATE siglane::client siglane_measure
                                           siglane_proto siglane_test_support)
add_dependencies(library_rate siglane)

# For the linter. scripts/checks/client-library builds and runs them as users do.
add_library(client_examples OBJECT EXCLUDE_FROM_ALL
  ../../examples/c/sign_and_verify.c ../../examples/cpp/sign.cc)
target_link_libraries(client_examples PRIVATE siglane::client)
