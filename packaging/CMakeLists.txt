# What `cmake --install` puts in place, and the Debian package that CPack makes of it.

include(GNUInstallDirs)
set(share ${CMAKE_INSTALL_DATADIR})

berth_embed(berth_completion completion/berth.bash completion/berth.zsh completion/berth.fish)

string(TIMESTAMP built_on %Y-%m-%d UTC)
add_custom_command(
  OUTPUT berth.1.gz
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-manual $<TARGET_FILE:berth> ${built_on} > berth.1
  COMMAND gzip --force --best --no-name berth.1
  DEPENDS berth make-manual help-to-roff.awk
  VERBATIM)
add_custom_target(manual ALL DEPENDS berth.1.gz)

# Debian requires an address, and the project has none.
set(CPACK_PACKAGE_CONTACT "The Berth project" CACHE STRING "The package's maintainer: NAME <ADDRESS>")
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "${CPACK_PACKAGE_CONTACT}")
if(NOT CPACK_PACKAGE_CONTACT MATCHES "@")
  string(APPEND CPACK_DEBIAN_PACKAGE_MAINTAINER " <berth@no-address.invalid>")
endif()

string(TIMESTAMP built_at "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(changelog.in changelog @ONLY)
execute_process(COMMAND gzip --keep --force --best --no-name changelog
                WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} COMMAND_ERROR_IS_FATAL ANY)

install(TARGETS berth)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/berth.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion/berth.bash DESTINATION ${share}/bash-completion/completions RENAME berth)
install(FILES completion/berth.fish DESTINATION ${share}/fish/vendor_completions.d)
# Debian's zsh looks in one folder under /usr, and in another under any other prefix.
install(CODE "
  set(folder site-functions)
  if(CMAKE_INSTALL_PREFIX MATCHES \"(^|/)usr$\" AND EXISTS /etc/debian_version)
    set(folder vendor-completions)
  endif()
  file(INSTALL \"${CMAKE_CURRENT_SOURCE_DIR}/completion/berth.zsh\"
       DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${share}/zsh/\${folder}\" RENAME _berth)")
install(FILES berth-server.service DESTINATION lib/systemd/system)
install(FILES copyright ${CMAKE_CURRENT_BINARY_DIR}/changelog.gz ../README.md TYPE DOC)
install(DIRECTORY ../docs ../examples TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "batch scheduler for many Kubernetes clusters")
set(CPACK_PACKAGE_DESCRIPTION
    "Berth shares GPUs fairly between queues, starts gangs whole, and says why a
job waits. It speaks Armada's API. This one program is the server, the
executor and the command line.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
# Only `berth up` runs a Postgres of its own.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS postgresql)
include(CPack)
