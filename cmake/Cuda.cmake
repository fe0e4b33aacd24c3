# Adds the CUDA back end's NVIDIA side to a target, if nvcc is there.
#
# nvcc is run as a plain command. Enabling CMake's CUDA language would oblige every project that
# embeds this one to enable it too, and CMake 3.25 cannot ask nvcc for C++20.

set(TENSCOPE_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO for where nvcc works")
set_property(CACHE TENSCOPE_CUDA PROPERTY STRINGS AUTO ON OFF)
set(TENSCOPE_CUDA_ARCHITECTURES "" CACHE STRING
  "Compute capabilities such as 86;90, or `all` for the common ones. Empty for the GPUs at hand.")

# Sets `problem` to why CUDA cannot be built, or to nothing.
macro(tenscope_find_cuda problem)
  set(${problem} "")
  find_package(CUDAToolkit 12 QUIET)
  if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
    set(${problem} "no nvcc of version 12 or later was found")
  elseif(NOT TARGET CUDA::cudart_static)
    set(${problem} "the toolkit has no static CUDA runtime")
  else()
    set(nvcc ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -ccbin ${CMAKE_CXX_COMPILER})
    set(trial ${CMAKE_CURRENT_BINARY_DIR}/cuda_trial)
    file(WRITE ${trial}.cu
      "#include <cuda_bf16.h>\n#include <cublasLt.h>\n#include <nvtx3/nvToolsExt.h>\n")
    execute_process(COMMAND ${nvcc} -M ${trial}.cu -o ${trial}.d
      RESULT_VARIABLE failed OUTPUT_QUIET ERROR_VARIABLE complaint)
    if(failed)
      set(${problem} "nvcc refuses this compiler or lacks a header:\n${complaint}")
    endif()
  endif()
endmacro()

# The compute capabilities of this machine's GPUs. Without any it is the oldest that we support,
# whose PTX the driver can compile for every later one.
function(tenscope_cuda_architectures_at_hand result)
  set(oldest 75)
  set(listing "")
  if(NOT CMAKE_CROSSCOMPILING)
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
      OUTPUT_VARIABLE listing ERROR_QUIET TIMEOUT 30)
  endif()
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" found "${listing}")
  list(TRANSFORM found REPLACE "\\." "")
  set(numbers)
  foreach(number IN LISTS found)
    if(number LESS oldest OR NOT known MATCHES "sm_${number}\n")
      set(number ${oldest})
    endif()
    list(APPEND numbers ${number})
  endforeach()
  list(REMOVE_DUPLICATES numbers)
  if(NOT numbers)
    set(numbers ${oldest})
  endif()
  set(${result} ${numbers} PARENT_SCOPE)
endfunction()

# Machine code runs on later GPUs of the same major version, and PTX on any later GPU. For `all`
# the source is translated twice, since 8.0 is the first to convert to bf16 by itself.
function(tenscope_cuda_code_flags result architectures)
  set(flags)
  if(architectures STREQUAL "all")
    set(newer sm_80,sm_90)
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
      string(APPEND newer ,sm_100,sm_120)
    endif()
    set(flags -gencode=arch=compute_75,code=sm_75
              "-gencode=arch=compute_80,code=[${newer},compute_80]")
  else()
    foreach(number IN LISTS architectures)
      list(APPEND flags "-gencode=arch=compute_${number},code=[sm_${number},compute_${number}]")
    endforeach()
  endif()
  set(${result} "${flags}" PARENT_SCOPE)
endfunction()

# Adds the command that makes `output` from `source`. nvcc's other arguments follow.
function(tenscope_run_nvcc source output)
  set(werror)
  if(TENSCOPE_WERROR)
    set(werror -Werror=all-warnings)
  endif()
  get_filename_component(name ${output} NAME)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${nvcc} -O2 --expt-relaxed-constexpr ${werror} ${ARGN}
            -I${PROJECT_SOURCE_DIR}/kernels/src -I${PROJECT_SOURCE_DIR}/core/include
            -MD -MF ${output}.d ${source} -o ${output}
    DEPENDS ${source}
    DEPFILE ${output}.d
    COMMENT "Building CUDA ${name}"
    VERBATIM)
endfunction()

# Both libraries are loaded on first use. Their folders here are searched if the loader fails.
function(tenscope_add_nvidia_libraries folder)
  set(hints ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_ROOT} ${CUDNN_ROOT})
  find_library(TENSCOPE_CUBLASLT_LIBRARY NAMES cublasLt libcublasLt.so.${CUDAToolkit_VERSION_MAJOR}
    HINTS ${hints} PATH_SUFFIXES lib)
  find_library(TENSCOPE_CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${hints} PATH_SUFFIXES lib)
  find_path(TENSCOPE_CUDNN_INCLUDE_DIR cudnn_graph.h
    HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_ROOT} PATH_SUFFIXES include)
  get_filename_component(cublas_dir ${TENSCOPE_CUBLASLT_LIBRARY} DIRECTORY)
  get_filename_component(cudnn_dir ${TENSCOPE_CUDNN_LIBRARY} DIRECTORY)
  set_property(SOURCE ${folder}/cublas.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS TENSCOPE_CUBLAS_LIBRARY_DIR="${cublas_dir}")
  file(GLOB users ${folder}/cudnn*.cpp)
  if(NOT TENSCOPE_CUDNN_INCLUDE_DIR)
    message(STATUS "tenscope: building without cuDNN: no cudnn_graph.h; set CUDNN_ROOT")
    set_source_files_properties(${users} PROPERTIES HEADER_FILE_ONLY ON)
    return()
  endif()
  set_source_files_properties(${folder}/without_cudnn.cpp PROPERTIES HEADER_FILE_ONLY ON)
  set_property(SOURCE ${users} APPEND PROPERTY
    COMPILE_DEFINITIONS TENSCOPE_CUDNN_LIBRARY_DIR="${cudnn_dir}")
  set_property(SOURCE ${users} APPEND PROPERTY
    COMPILE_OPTIONS -idirafter${TENSCOPE_CUDNN_INCLUDE_DIR})
endfunction()

# Sets TENSCOPE_HAS_CUDA. Either src/cuda/nvidia or src/cuda/without_cuda.cpp is compiled.
function(tenscope_add_cuda target)
  set(folder ${CMAKE_CURRENT_SOURCE_DIR}/src/cuda)
  # In an object of its own, so that a test program's stand-in can take its place.
  set_source_files_properties(${folder}/without_cuda.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set(problem "TENSCOPE_CUDA is off")
  string(TOUPPER "${TENSCOPE_CUDA}" asked)
  if(CMAKE_CROSSCOMPILING AND asked STREQUAL "AUTO")
    set(problem "the toolkit here may not be the target's; set TENSCOPE_CUDA=ON if it is")
  elseif(TENSCOPE_CUDA)
    tenscope_find_cuda(problem)
  endif()
  if(problem)
    if(TENSCOPE_CUDA AND NOT asked STREQUAL "AUTO")
      message(FATAL_ERROR "TENSCOPE_CUDA is on, but ${problem}")
    endif()
    message(STATUS "tenscope: building without CUDA: ${problem}")
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources EXCLUDE REGEX "/src/cuda/nvidia/[^/]*$")
    set_target_properties(${target} PROPERTIES SOURCES "${sources}")
    set(TENSCOPE_HAS_CUDA OFF CACHE INTERNAL "")
    return()
  endif()
  set(architectures "${TENSCOPE_CUDA_ARCHITECTURES}")
  if(NOT architectures)
    tenscope_cuda_architectures_at_hand(architectures)
  endif()
  message(STATUS "tenscope: building with CUDA ${CUDAToolkit_VERSION} for ${architectures}")
  set(TENSCOPE_HAS_CUDA ON CACHE INTERNAL "")
  set(TENSCOPE_CUDA_INCLUDE_DIRS "${CUDAToolkit_INCLUDE_DIRS}" CACHE INTERNAL "")
  set_source_files_properties(${folder}/without_cuda.cpp PROPERTIES HEADER_FILE_ONLY ON)

  tenscope_cuda_code_flags(code "${architectures}")
  set(object ${CMAKE_CURRENT_BINARY_DIR}/cuda_kernels.o)
  tenscope_run_nvcc(${folder}/nvidia/kernels.cu ${object} -c -lineinfo -Xcompiler=-fPIC ${code})
  target_sources(${target} PRIVATE ${object})

  # The runtime is linked statically, and opens the driver only when it is first called.
  get_target_property(runtime CUDA::cudart_static IMPORTED_LOCATION)
  target_link_libraries(${target} PRIVATE "$<BUILD_INTERFACE:${runtime};Threads::Threads;rt>")
  set_target_properties(${target} PROPERTIES TENSCOPE_CUDA_RUNTIME ${runtime})
  file(GLOB callers ${folder}/nvidia/*.cpp)
  list(TRANSFORM CUDAToolkit_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE include_flags)
  list(REMOVE_ITEM include_flags -isystem/usr/include)
  set_property(SOURCE ${callers} APPEND PROPERTY COMPILE_OPTIONS ${include_flags})
  tenscope_add_nvidia_libraries(${folder}/nvidia)
endfunction()
