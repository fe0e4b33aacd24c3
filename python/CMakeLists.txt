# The extension module, and what goes into the wheel beside it. pyproject.toml turns this on.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(tenscope_python NB_SUPPRESS_WARNINGS NB_DOMAIN tenscope ${sources})
tenscope_configure(tenscope_python)
set_target_properties(tenscope_python PROPERTIES
  OUTPUT_NAME _core UNITY_BUILD ON CXX_VISIBILITY_PRESET hidden)
target_link_libraries(tenscope_python PRIVATE tenscope::tenscope)

if(SKBUILD)
  add_dependencies(tenscope_python profile_models)
  set(binaries tenscope_python tenscope_shared tenscope_profiler profile_models)
  set_target_properties(${binaries} PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS ${binaries}
    RUNTIME DESTINATION tenscope COMPONENT python
    LIBRARY DESTINATION tenscope COMPONENT python NAMELINK_SKIP)
endif()
