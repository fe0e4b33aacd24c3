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
  if(TENSCOPE_SHARED AND CMAKE_CXX_VISIBILITY_PRESET)
    # Whatever the parent's default is, exports.map decides what is hidden.
    set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default)
  endif()
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
    # A new type or activation must not compile until every kernel handles it.
    "$<$<COMPILE_LANGUAGE:CXX>:-Werror=switch>"
    # Programs too, since Clang refuses a precompiled header that was made for a library otherwise.
    "$<$<COMPILE_LANGUAGE:CXX>:-fPIC;-fno-semantic-interposition>"
    # GCC 12 misreads std::string concatenation as an overlapping copy (GCC bug 105651), and with a
    # precompiled header also as one that is out of bounds.
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict;-Wno-array-bounds>"
    # In a unity build GCC takes each source for a header.
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>"
    "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${TENSCOPE_WERROR}>>:-Werror>")
  if(NOT PROJECT_IS_TOP_LEVEL)
    # A parent's -ffast-math would remove our handling of NaN and infinity.
    target_compile_options(${target} PRIVATE -fno-fast-math)
  endif()
endfunction()

# Spares the target repeated work: it shares the one precompiled header, cmake/pch.hpp, and compiles
# its sources together, so that each template is instantiated once.
function(tenscope_compile_quickly target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TENSCOPE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  if(NOT TARGET tenscope_pch)
    file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/pch.cpp CONTENT "")
    add_library(tenscope_pch OBJECT ${CMAKE_CURRENT_BINARY_DIR}/pch.cpp)
    tenscope_configure(tenscope_pch)
    target_link_libraries(tenscope_pch PRIVATE fmt::fmt Threads::Threads)
    target_precompile_headers(tenscope_pch PRIVATE ${PROJECT_SOURCE_DIR}/cmake/pch.hpp)
    target_compile_options(tenscope_pch PRIVATE
      "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  endif()
  target_link_libraries(${target} PRIVATE fmt::fmt)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM tenscope_pch)
  endif()
endfunction()

# Adds compile options to sources of this folder. They are then compiled by themselves, and
# without the precompiled header, which no longer matches.
function(tenscope_compile_apart)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "SOURCES;OPTIONS")
  set_property(SOURCE ${arg_SOURCES} APPEND PROPERTY COMPILE_OPTIONS ${arg_OPTIONS})
  set_property(SOURCE ${arg_SOURCES} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# Sources whose loops would take minutes in an unoptimised build that has to run real models.
function(tenscope_mark_inner_loops)
  if(TENSCOPE_INNER_LOOP_FLAGS)
    tenscope_compile_apart(SOURCES ${ARGN} OPTIONS ${TENSCOPE_INNER_LOOP_FLAGS})
  endif()
endfunction()

# A module: the sources under src/, with include/ as what other modules may see.
#
# TIMED is a pattern for the sources that run inside a measurement. A release build optimises the
# others at -O1. The timed sources of a folder are compiled together, and so are its others.
function(tenscope_add_module target type)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" TIMED "")
  set(root ${CMAKE_CURRENT_SOURCE_DIR}/src)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${root} ${root}/*.cpp)
  add_library(${target} ${type})
  tenscope_configure(${target})
  tenscope_compile_quickly(${target})
  # With OPTIMIZE_DEPENDENCIES, nvcc need not wait for the libraries that its target links.
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP OPTIMIZE_DEPENDENCIES ON)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    PRIVATE ${root})

  foreach(source IN LISTS sources)
    get_filename_component(folder src/${source} DIRECTORY)
    string(MAKE_C_IDENTIFIER ${folder} group)
    if(source MATCHES "^(${arg_TIMED})")
      string(APPEND group _timed)
    elseif(TENSCOPE_UNITY)
      # CMake has no property for a group's options, so they go on the file that it writes for it.
      set(unit ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${group}_cxx.cxx)
      set_property(SOURCE ${unit} PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
    else()
      set_property(SOURCE ${root}/${source} PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
    endif()
    target_sources(${target} PRIVATE ${root}/${source})
    set_property(SOURCE ${root}/${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()

# For programs and tests, which take longer to optimise than to run. -O0 would be quicker still,
# but cannot share a precompiled header with optimised code.
function(tenscope_optimize_least target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Og>)
endfunction()

# Releases are not binary-compatible, so the whole version is in a shared library's name.
function(tenscope_configure_shared target)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  set_target_properties(${target} PROPERTIES SOVERSION ${PROJECT_VERSION} LINK_DEPENDS ${exports})
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
endfunction()

# One shared library from several modules. They stay static libraries too, for the tests.
function(tenscope_join_modules target)
  add_library(${target} SHARED)
  tenscope_configure(${target})
  tenscope_configure_shared(${target})
  target_link_libraries(${target} PUBLIC tenscope_profiler PRIVATE ${ARGN})
  foreach(module IN LISTS ARGN)
    get_target_property(folder ${module} SOURCE_DIR)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${module}>)
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${folder}/include>)
  endforeach()
endfunction()
