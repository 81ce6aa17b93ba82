# Ties the built-in backends to the library.
get_property(plugins GLOBAL PROPERTY NOPAL_PLUGINS)
list(TRANSFORM plugins PREPEND nopal_ OUTPUT_VARIABLE plugin_targets)

if(NOPAL_LINK_PLUGINS)
  list(TRANSFORM plugins REPLACE ".+" "npl_\\0_entry" OUTPUT_VARIABLE entries)
  list(JOIN entries ", " entries)
  configure_file(cmake/linked_plugins.c.in linked_plugins.c @ONLY)
  target_sources(nopal PRIVATE ${PROJECT_BINARY_DIR}/linked_plugins.c)
  target_link_libraries(nopal PRIVATE ${plugin_targets})
elseif(NOT PROJECT_IS_TOP_LEVEL)
  # An app that builds only what it links still needs them.
  add_dependencies(nopal ${plugin_targets})
endif()
