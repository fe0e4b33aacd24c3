# Finds a package, unless the parent project already has its target.
macro(tenscope_require target)
  if(NOT TARGET ${target})
    find_package(${ARGN} REQUIRED)
  endif()
endmacro()

# The language level and warnings of every target of ours. Nothing here reaches a parent project.
function(tenscope_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>"
    # GCC 12 misreads std::string concatenation as an overlapping copy (GCC bug 105651).
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>"
    "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${TENSCOPE_WERROR}>>:-Werror>")
  if(NOT PROJECT_IS_TOP_LEVEL)
    # A parent's -ffast-math would remove our handling of NaN and infinity.
    target_compile_options(${target} PRIVATE -fno-fast-math)
  endif()
endfunction()

# A room: the sources under src/, with include/ as what other rooms may see.
function(tenscope_add_room target type)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/src/*.cpp)
  add_library(${target} ${type} ${sources})
  tenscope_configure(${target})
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/src)
  if(TENSCOPE_SHARED)
    # Whatever the parent's default is, exports.map decides what is hidden.
    set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default)
  endif()
endfunction()

# Releases are not binary-compatible, so the whole version is in a shared library's name.
function(tenscope_configure_shared target)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  set_target_properties(${target} PROPERTIES SOVERSION ${PROJECT_VERSION} LINK_DEPENDS ${exports})
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
endfunction()

# The rooms call each other both ways, so they become one shared library. They stay static
# libraries too, which is how the tests link them.
function(tenscope_join_rooms target)
  add_library(${target} SHARED)
  tenscope_configure(${target})
  tenscope_configure_shared(${target})
  target_link_libraries(${target} PUBLIC tenscope_profiler PRIVATE ${ARGN})
  foreach(room IN LISTS ARGN)
    get_target_property(folder ${room} SOURCE_DIR)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${room}>)
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${folder}/include>)
  endforeach()
endfunction()
