# The language level and warnings of every target of ours. Nothing here reaches a parent project.
function(tenscope_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>"
    # GCC 12 misreads std::string concatenation as an overlapping copy (GCC bug 105651).
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>"
    "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${TENSCOPE_WERROR}>>:-Werror>")
endfunction()

# A room: the sources under src/, with include/ as what other rooms may see.
function(tenscope_add_room target type)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/src/*.cpp)
  add_library(${target} ${type} ${sources})
  tenscope_configure(${target})
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/src)
endfunction()
