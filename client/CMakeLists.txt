file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(siglane_client STATIC ${sources})
target_link_libraries(siglane_client PUBLIC siglane_proto)

add_subdirectory(srx)
