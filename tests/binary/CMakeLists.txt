siglane_test(binary_test
  SOURCES field_test.cc group_test.cc openssl_curve.cc parameters_test.cc
  LIBRARIES nlohmann_json::nlohmann_json)
# EC_KEY takes a key and a signature as numbers.
set_source_files_properties(openssl_curve.cc PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)
