add_executable(bench-load load.c)
target_link_libraries(bench-load PRIVATE PkgConfig::OPENSSL)
set_target_properties(bench-load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
