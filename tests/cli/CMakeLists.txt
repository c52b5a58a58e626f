siglane_test(commands_test SOURCES commands_test.cc
             LIBRARIES siglane_test_keyed_server nlohmann_json::nlohmann_json)
add_dependencies(commands_test siglane)
