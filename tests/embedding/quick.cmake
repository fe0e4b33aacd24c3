# Makes the unoptimised build of ./run quick. Most of its time would go into parsing these headers.
function(tenscope_make_quick)
  set(headers algorithm atomic chrono filesystem functional map memory mutex optional ranges span
              string thread unordered_map vector fmt/format.h)
  list(TRANSFORM headers REPLACE "(.+)" "<\\1>")
  foreach(target tenscope_profiler tenscope_core tenscope_kernels tenscope_models tenscope)
    target_precompile_headers(${target} PRIVATE ${headers})
  endforeach()
endfunction()

cmake_language(DEFER CALL tenscope_make_quick)
