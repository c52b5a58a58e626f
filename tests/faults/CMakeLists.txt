siglane_test(faults_test
  SOURCES audit_test.cc hung_files_test.cc limits_test.cc policy_test.cc
          readers_test.cc sockets_test.cc tls_test.cc ../bgpsec/oracle.cc
  LIBRARIES siglane_test_server siglane_server siglane_health_proto_stubs
            nlohmann_json::nlohmann_json)
