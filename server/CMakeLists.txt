bootgate_library(server)
set_source_files_properties(api/envelope.c PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
target_link_libraries(server PUBLIC cache PkgConfig::MICROHTTPD PkgConfig::GNUTLS)

add_subdirectory(cli)

add_executable(bootgate main.c)
target_link_libraries(bootgate PRIVATE cli)
set_target_properties(bootgate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS bootgate)
