# A .tar.gz and a .deb of what is installed, made by `cpack` in the build folder.

set(CPACK_GENERATOR TGZ)
find_program(TENSCOPE_DPKG_SHLIBDEPS dpkg-shlibdeps)
mark_as_advanced(TENSCOPE_DPKG_SHLIBDEPS)
if(TENSCOPE_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_VENDOR tenscope)
set(CPACK_PACKAGE_FILE_NAME tenscope-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "^${PROJECT_SOURCE_DIR}/(build[^/]*|\\.deps)/")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The tenscope project")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Runs neural networks, and reports the time, memory and FLOPs of each op.")

# dpkg-shlibdeps finds what the binaries link. It sees neither OpenBLAS, which is loaded on first
# use, nor what an application needs in order to link a static library.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(depends "")
if(NOT TENSCOPE_SHARED)
  list(APPEND depends libfmt-dev)
endif()
if(NOT TENSCOPE_PROFILER_ONLY)
  list(APPEND depends libopenblas0-pthread)
  if(NOT TENSCOPE_SHARED)
    list(APPEND depends libtbb-dev libhwy-dev libjpeg-dev libpng-dev)
  endif()
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS libbenchmark-dev)
endif()
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

if(TENSCOPE_HAS_CUDA AND NOT TENSCOPE_CUDA_ARCHITECTURES)
  set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CMakeFiles/package-warning.cmake)
  file(WRITE ${CPACK_PROJECT_CONFIG_FILE} [[message(WARNING
    "This build has CUDA code for this machine's GPU alone. The preset `package` has it for all.")]])
endif()

include(CPack)
