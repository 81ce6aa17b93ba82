nopal_library(nopal_engine
  SOURCES admission.cpp compile.cpp events.cpp file_check.cpp model.cpp placement.cpp prepare.cpp runtime.cpp settings.cpp store.cpp
  LINKS nopal_audio nopal_gemma4_audio nopal_hub nopal_language nopal_router nopal_vision)
if(NOPAL_WITH_CONVERSION)
  target_sources(nopal_engine PRIVATE conversion.cpp)
  target_link_libraries(nopal_engine PUBLIC nopal_convert)
else()
  target_sources(nopal_engine PRIVATE no_conversion.cpp)
endif()

add_subdirectory(chat)
add_subdirectory(graph)
add_subdirectory(routing)
add_subdirectory(search)
add_subdirectory(speech)
