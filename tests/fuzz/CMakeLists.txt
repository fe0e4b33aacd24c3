# A libFuzzer program for each NAME_fuzzer.cpp. tests/fuzz/run runs them.
find_package(ZLIB REQUIRED)

add_library(fuzz_target OBJECT mutations.cpp target.cpp)
tenscope_configure_tests(fuzz_target models/src tenscope_profiler)

file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source IN LISTS sources)
  get_filename_component(target ${source} NAME_WE)
  add_executable(${target} ${source})
  tenscope_configure_tests(${target} models/src fuzz_target tenscope ZLIB::ZLIB)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  string(REPLACE _fuzzer "" name ${target})
  if(TENSCOPE_FUZZ_COVERAGE)
    tenscope_add_test(fuzz_${name} NEEDS ${target}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${name} 0 ${PROJECT_BINARY_DIR})
  endif()
endforeach()

target_sources(text_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/bench/profile_models/values.cpp)
target_include_directories(text_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/profiler/src)
target_compile_options(text_fuzzer PRIVATE ${TENSCOPE_FUZZ_COVERAGE})
