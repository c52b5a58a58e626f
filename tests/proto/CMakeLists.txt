siglane_test(proto_test SOURCES proto_test.cc LIBRARIES siglane_proto)
