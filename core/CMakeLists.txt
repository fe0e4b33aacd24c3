tenscope_add_module(tenscope_core STATIC
  TIMED "dispatch|dlpack|external_memory|layout|origin|random|runtime|shape|step_sites|tensor|views|memory/|plan/(executor|later_programs|plan|programs)")
tenscope_mark_inner_loops(src/random.cpp)
target_link_libraries(tenscope_core PUBLIC tenscope_profiler)
