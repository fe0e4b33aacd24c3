# Turns the project into a build for the sanitizers named in TENSCOPE_SANITIZERS. The presets
# `sanitize` and `sanitize-threads` include it. Such a build takes far longer to compile than to
# run, so it optimises only inner loops.

add_compile_options(-fsanitize=${TENSCOPE_SANITIZERS} -fno-sanitize-recover=all -g1)
add_link_options(-fsanitize=${TENSCOPE_SANITIZERS})
add_compile_definitions(_GLIBCXX_ASSERTIONS)
set(TENSCOPE_SUITE_ARGUMENTS --test-suite-exclude=slow)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # What GCC defines, for the tests that a sanitizer's own memory would spoil.
  string(REGEX MATCH "address|thread" kind "${TENSCOPE_SANITIZERS}")
  string(TOUPPER "${kind}" kind)
  add_compile_definitions(__SANITIZE_${kind}__)
  if(kind STREQUAL "ADDRESS")
    # What guides the fuzzers. -fsanitize=fuzzer-no-link would rule out the shared headers.
    set(TENSCOPE_FUZZ_COVERAGE -fsanitize-coverage=inline-8bit-counters,pc-table)
  else()
    # Some suites replace `operator new`, which the static runtime does not allow.
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-runtime-dir
      OUTPUT_VARIABLE runtime_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
    add_link_options(-shared-libsan LINKER:-rpath,${runtime_folder})
  endif()
endif()
find_program(TENSCOPE_MOLD mold)
if(TENSCOPE_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

function(tenscope_list_compiled_targets folder result)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  set(found)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(NOT type MATCHES "UTILITY|INTERFACE")
      list(APPEND found ${target})
    endif()
  endforeach()
  foreach(child IN LISTS children)
    tenscope_list_compiled_targets(${child} below)
    list(APPEND found ${below})
  endforeach()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# Drops the target's files of test cases that have no threaded one. Sets `result` if one is left.
function(tenscope_keep_threaded_cases target result)
  get_target_property(sources ${target} SOURCES)
  get_target_property(folder ${target} SOURCE_DIR)
  set(kept)
  foreach(source IN LISTS sources)
    get_filename_component(source ${source} ABSOLUTE BASE_DIR ${folder})
    file(READ ${source} text)
    if(text MATCHES "TEST_CASE[^\"]*\"[^\"]*([Tt]hread|oncurren)")
      set(${result} ON PARENT_SCOPE)
    elseif(text MATCHES "TEST_CASE")
      continue()
    endif()
    list(APPEND kept ${source})
  endforeach()
  if(kept)
    set_target_properties(${target} PROPERTIES SOURCES "${kept}")
  endif()
endfunction()

# Adds the target `sanitized_tests`, and lists its programs in sanitized_tests.txt.
function(tenscope_choose_suites)
  tenscope_list_compiled_targets(${PROJECT_SOURCE_DIR}/tests suites)
  list(FILTER suites INCLUDE REGEX "_(tests|fuzzer)$")
  add_custom_target(sanitized_tests)
  set(list_file ${PROJECT_BINARY_DIR}/sanitized_tests.txt)
  file(WRITE ${list_file} "")
  foreach(suite IN LISTS suites)
    set(chosen ON)
    if(TENSCOPE_SANITIZERS STREQUAL "thread")
      set(chosen OFF)
      tenscope_keep_threaded_cases(${suite} chosen)
      if(suite STREQUAL "cuda_host_tests")
        tenscope_keep_threaded_cases(cuda_any_gpu chosen)
      endif()
    endif()
    if(chosen)
      add_dependencies(sanitized_tests ${suite})
      file(APPEND ${list_file} "${suite}\n")
    endif()
  endforeach()
endfunction()

function(tenscope_finish_sanitized_build)
  tenscope_choose_suites()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    set(team ${PROJECT_SOURCE_DIR}/kernels/src/cpu/team.cpp TARGET_DIRECTORY tenscope_kernels)
    set_property(SOURCE ${team} APPEND PROPERTY
      COMPILE_OPTIONS -fsanitize-ignorelist=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/onetbb.txt)
    set_property(SOURCE ${team} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
    # NVML's structs are declared there by their layout, under names that are not the library's.
    set(nvml ${PROJECT_SOURCE_DIR}/kernels/src/cuda/nvml.cpp TARGET_DIRECTORY tenscope_kernels)
    set_property(SOURCE ${nvml} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=function)
    set_property(SOURCE ${nvml} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
  endif()
  foreach(target tenscope_profiler tenscope_core tenscope_models)
    target_compile_options(${target} PRIVATE ${TENSCOPE_FUZZ_COVERAGE})
  endforeach()
  # The reference and the interpreter are no part of the product, and would take most of the time.
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/tests/support/reference.cpp
    TARGET_DIRECTORY tenscope_op_cases APPEND PROPERTY COMPILE_OPTIONS -O2 -fno-sanitize=all)
  if(TARGET ptx_interpreter)
    target_compile_options(ptx_interpreter PRIVATE -fno-sanitize=all)
  endif()
  # In full, these two files would take minutes. Their SIMD targets are mostly one source, so the
  # middle one and the portable one stand for all. What only AVX-512 does is left to the op cases.
  # AddressSanitizer still checks the files' pointers.
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/kernels/src/cpu/simd/simd_kernels.cpp
    ${PROJECT_SOURCE_DIR}/kernels/src/cpu/int8/int8_kernels.cpp
    TARGET_DIRECTORY tenscope_kernels APPEND PROPERTY COMPILE_OPTIONS
    "-DHWY_BROKEN_TARGETS=(HWY_AVX3|HWY_SSE4)" -fno-sanitize=null,alignment,pointer-overflow,object-size)
endfunction()

cmake_language(DEFER CALL tenscope_finish_sanitized_build)
