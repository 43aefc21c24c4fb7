# Built as a distribution would build it: optimised, and with no frame pointers.
add_executable(word_count word_count.cpp)
target_compile_options(word_count PRIVATE -O2 -g -fomit-frame-pointer)
