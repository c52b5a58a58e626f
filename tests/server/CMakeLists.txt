siglane_test(server_test
  SOURCES requests_test.cc router_key_store_test.cc rpc_test.cc setup_test.cc
  LIBRARIES siglane_server)
