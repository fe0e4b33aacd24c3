set(commit_source ${CMAKE_CURRENT_BINARY_DIR}/commit.cpp)
add_custom_target(tenscope_commit
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit_source}
          -P ${PROJECT_SOURCE_DIR}/cmake/WriteCommit.cmake
  BYPRODUCTS ${commit_source} COMMENT "Reading the commit" VERBATIM)

# Models, the sweep, and through them the whole library.
tenscope_add_module(tenscope STATIC TIMED "model[.]cpp|value_histogram|request_queue|queue_model")
tenscope_mark_inner_loops(src/value_histogram.cpp src/request_queue.cpp src/queue_model.cpp)
target_sources(tenscope PRIVATE ${commit_source})
add_dependencies(tenscope tenscope_commit)
target_link_libraries(tenscope PUBLIC tenscope_models tenscope_kernels)

if(TENSCOPE_SHARED)
  tenscope_join_modules(tenscope_shared tenscope tenscope_models tenscope_kernels tenscope_core)
  set_target_properties(tenscope_shared PROPERTIES OUTPUT_NAME tenscope EXPORT_NAME tenscope)
  add_library(tenscope::tenscope ALIAS tenscope_shared)
else()
  add_library(tenscope::tenscope ALIAS tenscope)
endif()
