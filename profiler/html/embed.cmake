# Sets `variable` to page.html with the style and the scripts inside it. Editing any of the files
# makes the next build do it again.
function(tenscope_join_page variable)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  foreach(name page.html page.css ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
    file(READ ${folder}/${name} text_of_${name})
  endforeach()
  set(script "")
  foreach(name ${ARGN})
    string(APPEND script "${text_of_${name}}")
  endforeach()
  string(REPLACE "{{style}}" "${text_of_page.css}" page "${text_of_page.html}")
  string(REPLACE "{{script}}" "${script}" page "${page}")
  set(${variable} "${page}" PARENT_SCOPE)
endfunction()

# Puts the pages into C++ constants for `target`.
function(tenscope_embed_page target)
  set(shared base.js table.js plot.js)
  tenscope_join_page(report_page ${shared} results.js overview.js choice.js time.js graph.js
    memory.js result.js main.js)
  tenscope_join_page(comparison_page ${shared} comparison.js)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/html_page.inc.in generated/html_page.inc @ONLY)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()
