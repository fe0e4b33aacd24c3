# Install rules, and a CMake package that works wherever its folder is moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tenscope)
# It gets only the headers that public ones include.
set(detail_folder ${CMAKE_INSTALL_INCLUDEDIR}/tenscope/detail)

# A component of the package: libraries, and the file that imports them.
function(tenscope_install_component component)
  install(TARGETS ${ARGN} EXPORT tenscope-${component}
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT tenscope-${component} FILE ${component}-targets.cmake NAMESPACE tenscope::
    DESTINATION ${package_folder})
endfunction()

function(tenscope_install_public_headers)
  foreach(module IN LISTS ARGN)
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/${module}/include/tenscope TYPE INCLUDE
      PATTERN detail EXCLUDE)
  endforeach()
endfunction()

# The static CUDA runtime goes along, so that linking tenscope needs no toolkit, and gets the
# version that its kernels were compiled for.
function(tenscope_install_cuda_runtime)
  get_target_property(runtime tenscope_kernels TENSCOPE_CUDA_RUNTIME)
  file(REAL_PATH ${runtime} runtime)
  set(folder ${CMAKE_INSTALL_LIBDIR}/tenscope)
  install(FILES ${runtime} DESTINATION ${folder} RENAME libcudart_static.a)
  cmake_path(APPEND installed $<INSTALL_PREFIX> ${folder} libcudart_static.a)
  foreach(library ${installed} Threads::Threads rt ${CMAKE_DL_LIBS})
    set_property(TARGET tenscope_kernels APPEND PROPERTY
      INTERFACE_LINK_LIBRARIES $<INSTALL_INTERFACE:$<LINK_ONLY:${library}>>)
  endforeach()
endfunction()

set_target_properties(tenscope_profiler PROPERTIES EXPORT_NAME profiler)
tenscope_install_component(profiler tenscope_profiler)
tenscope_install_public_headers(profiler)
install(FILES profiler/include/tenscope/detail/recording.hpp DESTINATION ${detail_folder})

if(NOT TENSCOPE_PROFILER_ONLY)
  tenscope_install_public_headers(core kernels models api)
  install(FILES api/include/tenscope/detail/run_cost.hpp DESTINATION ${detail_folder})
  if(TENSCOPE_SHARED)
    set_property(TARGET tenscope_shared APPEND PROPERTY INSTALL_RPATH $ORIGIN)
    tenscope_install_component(runtime tenscope_shared)
  else()
    foreach(module core kernels models)
      set_target_properties(tenscope_${module} PROPERTIES EXPORT_NAME detail_${module})
    endforeach()
    tenscope_install_component(runtime tenscope tenscope_core tenscope_kernels tenscope_models)
    if(TENSCOPE_HAS_CUDA)
      tenscope_install_cuda_runtime()
    endif()
  endif()
endif()

if(TARGET profile_models)
  if(TENSCOPE_SHARED)
    file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET profile_models APPEND PROPERTY INSTALL_RPATH $ORIGIN/${libraries})
  endif()
  install(TARGETS profile_models)
endif()

set(doc_folder ${CMAKE_INSTALL_DATAROOTDIR}/doc/tenscope)
install(FILES CONTRIBUTING.md LICENSE README.md DESTINATION ${doc_folder})
install(DIRECTORY docs examples DESTINATION ${doc_folder} PATTERN build EXCLUDE)

set(config ${PROJECT_BINARY_DIR}/CMakeFiles/tenscope-config)
configure_file(cmake/tenscope-config.cmake.in ${config}.cmake @ONLY)
write_basic_package_version_file(${config}-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${config}.cmake ${config}-version.cmake DESTINATION ${package_folder})
