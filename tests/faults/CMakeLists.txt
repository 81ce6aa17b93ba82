if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

add_library(failing_disk MODULE failing_disk.c)
target_link_libraries(failing_disk PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(failing_disk PROPERTIES
  C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
