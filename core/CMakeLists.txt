tenscope_add_room(tenscope_core STATIC)
target_link_libraries(tenscope_core PUBLIC tenscope_profiler PRIVATE fmt::fmt)
