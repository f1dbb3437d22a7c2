bootgate_library(auth)
target_link_libraries(auth PUBLIC PkgConfig::OPENSSL PRIVATE ${UNISTRING_LIBRARY})
