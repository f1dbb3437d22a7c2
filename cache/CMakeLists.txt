bootgate_library(cache)
target_include_directories(cache SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR})
target_link_libraries(cache
  PUBLIC auth PkgConfig::CURL PkgConfig::JANSSON PkgConfig::UV Threads::Threads
  PRIVATE PkgConfig::YAML ${UNISTRING_LIBRARY})
