# find_package(nopal) gives nopal::nopal for apps, nopal::cactus for those written for Cactus, and nopal::plugin_api
# for backends.
include("${CMAKE_CURRENT_LIST_DIR}/nopal-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/../../../share/cmake/nopal-plugin-api/nopal-plugin-api-config.cmake")
