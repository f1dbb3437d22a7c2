add_subdirectory(fuzz)
if(BOOTGATE_FUZZ)
  return()
endif()

add_subdirectory(bench)

pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check>=0.15)
# Linked statically, so that --wrap reaches their allocations too.
find_library(YAML_ARCHIVE libyaml.a HINTS ${YAML_LIBRARY_DIRS} REQUIRED)
find_library(MICROHTTPD_ARCHIVE libmicrohttpd.a HINTS ${MICROHTTPD_LIBRARY_DIRS} REQUIRED)

add_library(test-support OBJECT support/heap.c support/sample.c support/suite.c)
target_include_directories(test-support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test-support PUBLIC cache PkgConfig::CHECK $<LINK_LIBRARY:WHOLE_ARCHIVE,${YAML_ARCHIVE}>)
target_link_options(test-support PUBLIC LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=free)

add_library(test-rig OBJECT
  support/apiserver.c support/certificate.c support/clock.c support/events.c support/rig.c support/scratch.c)
target_link_libraries(test-rig PUBLIC cache test-support)

# One program for each library. Each *_test.c is a Check suite, and a ctest test, named by its path.
function(bootgate_suites library)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${library}/*_test.c)
  add_executable(test-${library} ${files})
  target_link_libraries(test-${library} PRIVATE ${library} test-support ${ARGN})
  foreach(file ${files})
    string(REPLACE _test.c "" suite ${file})
    set_source_files_properties(${file} PROPERTIES COMPILE_DEFINITIONS SUITE="${suite}")
    add_test(NAME ${suite} COMMAND test-${library})
    set_tests_properties(${suite} PROPERTIES ENVIRONMENT CK_RUN_SUITE=${suite})
  endforeach()
endfunction()

bootgate_suites(auth)
target_link_options(test-auth PRIVATE LINKER:--wrap=RAND_priv_bytes,--wrap=tsearch)
bootgate_suites(cache test-rig)
bootgate_suites(server test-rig $<LINK_LIBRARY:WHOLE_ARCHIVE,${MICROHTTPD_ARCHIVE}>)
target_link_options(test-server PRIVATE LINKER:--wrap=sendmsg)
