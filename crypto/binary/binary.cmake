# Merging these would mix the fields' instruction sets.
file(GLOB binary_sources CONFIGURE_DEPENDS binary/*.cc)
set_source_files_properties(${binary_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
