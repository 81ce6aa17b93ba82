cmake_minimum_required(VERSION 3.16)
project(nopal_accelerator_example LANGUAGES C)

find_package(nopal-plugin-api 1.1 REQUIRED)

add_library(nopal_accelerator MODULE chip.c plugin.c)
target_link_libraries(nopal_accelerator PRIVATE nopal::plugin_api m)
set_target_properties(nopal_accelerator PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
