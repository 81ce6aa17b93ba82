if(NOT NOPAL_BUILD_RUNTIME)
  return()
endif()

find_package(GTest REQUIRED)

set(folders
  backends/npu faults host hub media/audio media/image plugin-api retrieval router sanitizers support text
  text/grammar text/jinja)
if(NOPAL_WITH_CONVERSION)
  list(APPEND folders
    convert convert/sources fuzz models/language models/speech models/speech/whisper sdk/c sdk/cactus)
endif()
if(TARGET nopal_x86)
  list(APPEND folders backends/emulated)
endif()
# The tests build these as an app would. This copy puts them under the project's warnings and linters.
add_subdirectory(../examples ${CMAKE_CURRENT_BINARY_DIR}/examples EXCLUDE_FROM_ALL)
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
