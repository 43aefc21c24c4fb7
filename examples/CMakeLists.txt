# Built as a distribution would build it: optimised, and with no frame pointers.
add_executable(word_count word_count.cpp)
target_compile_options(word_count PRIVATE -O2 -g -fomit-frame-pointer)

add_executable(shop shop.c)
target_link_libraries(shop PRIVATE weft::mark)
target_compile_options(shop PRIVATE -O2 -g -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
