file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
siglane_test(rotation_test SOURCES ${sources} LIBRARIES siglane_server)
