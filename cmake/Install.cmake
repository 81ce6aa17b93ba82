# The library, the command and their packages. Every path in them is relative, so the tree can be moved.
# The folder is always `lib`, because the library looks for its plugins beside itself.
include(CMakePackageConfigHelpers)

install(TARGETS nopal cactus EXPORT nopal LIBRARY DESTINATION lib INCLUDES DESTINATION include)
if(NOPAL_BUILD_COMMAND)
  install(TARGETS nopal_cli RUNTIME DESTINATION bin)
endif()
install(DIRECTORY sdk/include/nopal DESTINATION include)
install(FILES docs/nopal.schema.json DESTINATION share/nopal)
install(FILES LICENSE DESTINATION share/doc/nopal)

write_basic_package_version_file(nopal-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT nopal NAMESPACE nopal:: FILE nopal-targets.cmake DESTINATION lib/cmake/nopal)
install(FILES cmake/nopal-config.cmake ${PROJECT_BINARY_DIR}/nopal-config-version.cmake DESTINATION lib/cmake/nopal)

foreach(package nopal nopal-cactus)
  configure_file(cmake/${package}.pc.in ${package}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${package}.pc DESTINATION lib/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  include(cmake/Debian.cmake)
endif()
