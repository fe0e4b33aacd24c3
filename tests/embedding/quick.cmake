# Makes the unoptimised build of ./run quick. Most of its time would go into parsing these headers.
function(tenscope_make_quick)
  set(headers algorithm atomic chrono filesystem functional map memory mutex optional ranges span
              string thread unordered_map vector fmt/format.h)
  list(TRANSFORM headers REPLACE "(.+)" "<\\1>")
  foreach(target tenscope_profiler tenscope_core tenscope_kernels tenscope_models tenscope)
    target_precompile_headers(${target} PRIVATE ${headers})
  endforeach()
  # Unoptimised, these would take minutes to draw, pack and probe.
  function(optimise target)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
    set_property(SOURCE ${ARGN} TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_OPTIONS -O1)
    set_property(SOURCE ${ARGN} TARGET_DIRECTORY ${target} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
  endfunction()
  optimise(tenscope_core core/src/random.cpp)
  optimise(tenscope_kernels kernels/src/cpu/simd/simd_kernels.cpp kernels/src/cpu/simd/pack.cpp)
endfunction()

cmake_language(DEFER CALL tenscope_make_quick)
