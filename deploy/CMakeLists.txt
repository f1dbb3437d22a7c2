# What is installed beside the program, and the Debian package.
include(GNUInstallDirs)

configure_file(package/bootgate.1.in bootgate.1 @ONLY)
set(manual "${CMAKE_CURRENT_BINARY_DIR}/bootgate.1")
find_program(GZIP gzip)
if(GZIP)
    execute_process(COMMAND "${GZIP}" -9nkf "${manual}" COMMAND_ERROR_IS_FATAL ANY)
    string(APPEND manual ".gz")
endif()

install(PROGRAMS package/kubectl-bootgate DESTINATION "${CMAKE_INSTALL_BINDIR}")
install(FILES "${manual}" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES package/completion.bash RENAME bootgate
        DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(DIRECTORY chart monitoring static-pod tenant DESTINATION "${CMAKE_INSTALL_DATADIR}/bootgate"
        REGEX "/(bootgate-node|patch)$"
        PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# Installs a link. Its target is relative, so that it holds under any prefix.
function(install_link folder name target)
    file(RELATIVE_PATH relative "/${folder}" "/${target}")
    file(CREATE_LINK "${relative}" "${CMAKE_CURRENT_BINARY_DIR}/${name}" SYMBOLIC)
    install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${name}" DESTINATION "${folder}")
endfunction()
install_link("${CMAKE_INSTALL_BINDIR}" bootgate-node "${CMAKE_INSTALL_DATADIR}/bootgate/static-pod/bootgate-node")

# The manual is laid out as in the source, so that its links work.
install(DIRECTORY ../docs DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(FILES ../CHANGELOG.md ../README.md ../SECURITY.md DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(FILES ../LICENSE RENAME copyright DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install_link("${CMAKE_INSTALL_DOCDIR}" LICENSE "${CMAKE_INSTALL_DOCDIR}/copyright")
install_link("${CMAKE_INSTALL_DOCDIR}" deploy "${CMAKE_INSTALL_DATADIR}/bootgate")

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "bootgate maintainers" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "bootstrap-token authentication webhook for Kubernetes")
set(CPACK_PACKAGE_DESCRIPTION "Answers TokenReviews for bootstrap tokens, for one cluster or a fleet, and
gives the reason for every refusal.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, jq, openssl")
include(CPack)
