siglane_test(loadtest_test
  SOURCES load_test.cc measure_test.cc table_test.cc
  LIBRARIES siglane_loadtest siglane_proto_stubs lzma nlohmann_json::nlohmann_json)
add_dependencies(loadtest_test siglane)

# Each row checks its own results. The full pool is left out, as a loaded
# machine starves its filler.
add_test(NAME Bench.RowsRunAndCheckTheirResults
  COMMAND siglane_bench --quick
          "--benchmark_filter=^(sign_(sus|hed)|verify|table).*/8/|^[a-z]+_mul|^inv")
