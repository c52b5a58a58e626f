siglane_test(commands_test
             SOURCES bgpsec_test.cc commands_test.cc curves_test.cc escaping_test.cc folders_test.cc
                     line_options_test.cc tls_files_test.cc ../bgpsec/oracle.cc
             LIBRARIES siglane_bgpsec nlohmann_json::nlohmann_json)
add_dependencies(commands_test siglane)
