# The library, the command and their packages. Every path in them is relative, so the tree can be moved.
# The folder is always `lib`, because the library looks for its plugins beside itself.
include(CMakePackageConfigHelpers)

install(TARGETS nopal EXPORT nopal LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS nopal_cli RUNTIME DESTINATION bin)
install(DIRECTORY sdk/include/nopal DESTINATION include)
install(FILES LICENSE DESTINATION share/doc/nopal)

write_basic_package_version_file(nopal-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT nopal NAMESPACE nopal:: FILE nopal-targets.cmake DESTINATION lib/cmake/nopal)
install(FILES cmake/nopal-config.cmake ${PROJECT_BINARY_DIR}/nopal-config-version.cmake DESTINATION lib/cmake/nopal)

configure_file(cmake/nopal.pc.in nopal.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/nopal.pc DESTINATION lib/pkgconfig)
