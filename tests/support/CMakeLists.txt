file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(siglane_test_support STATIC ${sources})
target_compile_definitions(siglane_test_support
  PUBLIC SIGLANE_DATA_DIR="${PROJECT_SOURCE_DIR}/../shared/data")
target_link_libraries(siglane_test_support PUBLIC siglane_crypto GTest::gmock)
