siglane_test(key_files_test SOURCES curves_test.cc private_key_test.cc public_key_test.cc text_test.cc x25519_test.cc)
