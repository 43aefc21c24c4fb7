find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
include(GoogleTest)

add_subdirectory(workloads)

add_library(test_settings INTERFACE)
target_include_directories(test_settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_settings INTERFACE weft_settings GTest::gmock nlohmann_json::nlohmann_json)
target_compile_definitions(test_settings INTERFACE
  WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}" WEFT_BINARY_DIR="${PROJECT_BINARY_DIR}")
# Optimising the tests would double the time that the build takes.
target_compile_options(test_settings INTERFACE -O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC test_settings weft_format)
target_precompile_headers(test_support PRIVATE
  ${WEFT_COMMON_HEADERS} <gmock/gmock.h> <nlohmann/json.hpp>)

foreach(suite unit e2e)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp ${suite}/${CMAKE_SYSTEM_PROCESSOR}/*.cpp)
  add_executable(${suite}_tests ${sources})
  target_link_libraries(${suite}_tests PRIVATE test_support GTest::gmock_main)
  target_precompile_headers(${suite}_tests REUSE_FROM test_support)
  add_dependencies(${suite}_tests workloads)
  gtest_discover_tests(${suite}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES TIMEOUT 120 LABELS ${suite})
endforeach()
target_link_libraries(unit_tests PRIVATE weft_cli ${RAPIDCHECK_LIBRARY})
add_dependencies(e2e_tests weft word_count)
