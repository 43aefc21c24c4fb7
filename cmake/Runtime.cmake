# The code that runs inside traced programs, as one small ELF file that src/inject embeds. A custom
# command, so that no flag meant for weft itself, such as a sanitizer's, can reach it.
set(runtime_dir ${PROJECT_SOURCE_DIR}/src/runtime)
set(WEFT_RUNTIME_FILE ${PROJECT_BINARY_DIR}/runtime.elf)
if(EXISTS ${runtime_dir}/${CMAKE_SYSTEM_PROCESSOR})
  file(GLOB runtime_sources CONFIGURE_DEPENDS
    ${runtime_dir}/*.cpp ${runtime_dir}/${CMAKE_SYSTEM_PROCESSOR}/*.S)
  file(GLOB_RECURSE runtime_files CONFIGURE_DEPENDS ${runtime_dir}/*)
  add_custom_command(OUTPUT ${WEFT_RUNTIME_FILE} DEPENDS ${runtime_files} VERBATIM
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -O2 -Wall -Wextra -I${PROJECT_SOURCE_DIR}/src
      -fPIE -fvisibility=hidden -fno-builtin -fno-exceptions -fno-rtti -fno-stack-protector
      -fcf-protection=none -fasynchronous-unwind-tables -mgeneral-regs-only -U_FORTIFY_SOURCE
      -nostdlib -static -no-pie -fuse-ld=bfd
      -Wl,-T,${runtime_dir}/runtime.ld,--eh-frame-hdr,--build-id=none,--no-relax,-e,0
      ${runtime_sources} -o ${WEFT_RUNTIME_FILE})
else()
  file(CONFIGURE OUTPUT ${WEFT_RUNTIME_FILE} CONTENT "")
endif()
