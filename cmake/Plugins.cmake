# Ties the built-in backends to the library.
get_property(plugins GLOBAL PROPERTY NOPAL_PLUGINS)
list(TRANSFORM plugins PREPEND nopal_ OUTPUT_VARIABLE plugin_targets)

if(NOPAL_LINK_PLUGINS)
  list(TRANSFORM plugins REPLACE ".+" "npl_\\0_entry" OUTPUT_VARIABLE entries)
  list(JOIN entries ", " entries)
  configure_file(cmake/linked_plugins.c.in linked_plugins.c @ONLY)
  target_sources(nopal PRIVATE ${PROJECT_BINARY_DIR}/linked_plugins.c)
  target_link_libraries(nopal PRIVATE ${plugin_targets})

  # The plugin check takes a file, so the same objects also make one, in a folder that the library does not search.
  if(NOPAL_BUILD_COMMAND)
    foreach(name ${plugins})
      configure_file(cmake/linked_entry.c.in linked_${name}.c @ONLY)
      add_library(nopal_${name}_file MODULE ${PROJECT_BINARY_DIR}/linked_${name}.c)
      target_link_libraries(nopal_${name}_file PRIVATE nopal_${name} nopal_plugin_api)
      set_target_properties(nopal_${name}_file PROPERTIES
        OUTPUT_NAME nopal_${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nopal/linked)
      nopal_export_only(nopal_${name}_file nopal_plugin_entry)
    endforeach()
  endif()
elseif(NOT PROJECT_IS_TOP_LEVEL)
  # An app that builds only what it links still needs them.
  add_dependencies(nopal ${plugin_targets})
endif()
