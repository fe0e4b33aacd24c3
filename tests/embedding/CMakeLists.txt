# These are built by ./run, outside the checkout. They are listed here for clang-tidy and editors.
add_library(embedding_sources OBJECT app/app.cpp app/host.cpp app/plugin.cpp)
target_link_libraries(embedding_sources PRIVATE tenscope::tenscope)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples examples)
