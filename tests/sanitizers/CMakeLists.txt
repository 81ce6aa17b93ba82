if(NOT NOPAL_SANITIZE)
  return()
endif()

nopal_test_driver(planted SOURCES planted.cpp LINKS Threads::Threads)
# It crashes on purpose, through a null pointer.
target_compile_options(test_puppet PRIVATE -fno-sanitize=null)

# What ThreadSanitizer runs, by the lists in checks.py and plugin.py.
get_property(plugins GLOBAL PROPERTY NOPAL_PLUGINS)
list(FILTER plugins INCLUDE REGEX "^(reference|x86|neon)$")
list(TRANSFORM plugins PREPEND nopal_)
add_custom_target(threaded_tests)
add_dependencies(threaded_tests api_test host_test nopal-check-plugin nopal_cli planted session_test threads ${plugins})
