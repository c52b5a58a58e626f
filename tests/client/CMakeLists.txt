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
