# The papers' comparisons, which scripts/benchmark-papers builds. Nothing else
# needs GMP, so it is not looked for until then.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(siglane_papers EXCLUDE_FROM_ALL ${sources})
# Merging them would mix their instruction sets.
set_target_properties(siglane_papers PROPERTIES UNITY_BUILD OFF)
target_link_libraries(siglane_papers PRIVATE siglane_measure siglane_crypto_flags gmp)
# What is called plain stays so.
target_compile_options(siglane_papers PRIVATE -fno-tree-vectorize)
# It is optimised in a fast build too.
set_property(GLOBAL APPEND PROPERTY SIGLANE_KERNEL_TARGETS siglane_papers)
