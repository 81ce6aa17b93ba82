if(NOT NOPAL_BUILD_RUNTIME)
  return()
endif()

find_package(GTest REQUIRED)

# Every folder that has a CMakeLists.txt, but for those that this build lacks the means for.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/CMakeLists.txt" "")
if(NOT NOPAL_WITH_CONVERSION)
  list(REMOVE_ITEM folders cactus source convert fuzz language sdk speech whisper)
endif()
if(NOT TARGET nopal_x86)
  list(REMOVE_ITEM folders emulated)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
