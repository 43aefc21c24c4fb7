find_package(benchmark REQUIRED)

add_executable(unwind_bench unwind_bench.cpp)
target_link_libraries(unwind_bench PRIVATE weft_sample benchmark::benchmark)
target_precompile_headers(unwind_bench REUSE_FROM weft_common_headers)
