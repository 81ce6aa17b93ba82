cmake_minimum_required(VERSION 3.16)
project(nopal_example_plugin LANGUAGES C)

find_package(nopal-plugin-api 1 REQUIRED)

add_library(nopal_example MODULE example.c)
target_link_libraries(nopal_example PRIVATE nopal::plugin_api)
set_target_properties(nopal_example PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
