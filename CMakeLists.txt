cmake_minimum_required(VERSION 3.25)
project(bootgate VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Kubernetes bootstrap-token authentication webhook")

option(BUILD_TESTING "Build the Check suites" ON)
set(BOOTGATE_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE BOOTGATE_VERSION="${PROJECT_VERSION}" HASH_NONFATAL_OOM=1)
add_compile_options(-Wall -Wextra -Werror -Wconversion -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes
  -Wmissing-prototypes)

include(GNUInstallDirs)
include(CheckPIESupported)
check_pie_supported()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fstack-protector-strong -fstack-clash-protection)
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack)
if(BOOTGATE_SANITIZE)
  add_compile_options(-O1 -fsanitize=${BOOTGATE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${BOOTGATE_SANITIZE})
else()
  # Fortify needs optimization, and hides calls from the sanitizers.
  add_compile_options("$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto>=3.0)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.88)
pkg_check_modules(GNUTLS REQUIRED IMPORTED_TARGET gnutls>=3.7)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.14)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.75)
pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv>=1.44)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)

# A library's include path holds a link to its own folder and nothing else. It reaches another folder's
# headers only by linking that library, which keeps includes pointing one way: server, cache, auth.
function(bootgate_library name)
  set(includes ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${includes})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${includes}/${name} SYMBOLIC)
  add_library(${name} STATIC ${ARGN})
  target_include_directories(${name} PUBLIC ${includes})
endfunction()

add_subdirectory(auth)
add_subdirectory(cache)
add_subdirectory(server)
add_subdirectory(deploy)
