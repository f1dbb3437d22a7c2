set(targets admission csr kubeconfig manifest node policy review selector timestamp token watch)
list(TRANSFORM targets APPEND .c OUTPUT_VARIABLE files)

include_directories(..)

if(NOT BOOTGATE_FUZZ)
  # Never built: it gives clang-tidy these files' flags.
  add_library(fuzz-sources OBJECT EXCLUDE_FROM_ALL fuzz.c ${files})
  target_link_libraries(fuzz-sources PRIVATE server)
  return()
endif()

add_library(fuzz-support OBJECT fuzz.c)
target_link_libraries(fuzz-support PUBLIC server)
add_custom_target(fuzzers)
foreach(target ${targets})
  add_executable(fuzz-${target} ${target}.c)
  target_link_libraries(fuzz-${target} PRIVATE fuzz-support)
  target_link_options(fuzz-${target} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz-${target})
endforeach()

target_link_options(fuzz-kubeconfig PRIVATE LINKER:--wrap=file_read,--wrap=file_read_unnamed)
