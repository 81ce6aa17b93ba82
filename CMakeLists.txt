cmake_minimum_required(VERSION 3.22)
project(nopal VERSION 0.1.0 LANGUAGES C CXX)

option(NOPAL_BUILD_RUNTIME "Build the library and the command; off leaves the plugins and their checks" ON)
option(NOPAL_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(NOPAL_WITH_CONVERSION "Convert models; off, only .cact files open" ON)
option(NOPAL_WITH_NETWORK "Download models" ON)

include(GNUInstallDirs)
include(cmake/Targets.cmake)

add_subdirectory(plugin-api)
add_subdirectory(backends)

if(NOPAL_BUILD_RUNTIME)
  include(cmake/Dependencies.cmake)
  add_subdirectory(support)
  add_subdirectory(host)
  add_subdirectory(models)
  add_subdirectory(sdk)
  add_subdirectory(tools/cli)
  include(cmake/Install.cmake)
endif()

if(NOPAL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
