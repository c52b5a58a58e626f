siglane_test(key_files_test SOURCES key_file_test.cc)
