siglane_test(commands_test
             SOURCES commands_test.cc escaping_test.cc folders_test.cc
                     line_options_test.cc tls_files_test.cc
             LIBRARIES siglane_test_keyed_server nlohmann_json::nlohmann_json)
add_dependencies(commands_test siglane)

siglane_test(bgpsec_commands_test SOURCES bgpsec_test.cc ../bgpsec/oracle.cc
             LIBRARIES siglane_bgpsec nlohmann_json::nlohmann_json)
target_compile_definitions(bgpsec_commands_test
                           PRIVATE SIGLANE_BINARY="$<TARGET_FILE:siglane>")
add_dependencies(bgpsec_commands_test siglane)
