file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(siglane_client STATIC ${sources})
target_link_libraries(siglane_client PUBLIC siglane_proto)

# For the command line, which reads compressed dumps.
find_package(ZLIB REQUIRED)
find_package(BZip2 REQUIRED)
target_link_libraries(siglane_client INTERFACE ZLIB::ZLIB BZip2::BZip2)

add_subdirectory(srx)
