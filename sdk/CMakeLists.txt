add_library(nopal SHARED
  c/boundary.cpp
  c/calibrate.cpp
  c/chat_request.cpp
  c/chat_result.cpp
  c/configuration.cpp
  c/conversion.cpp
  c/figures.cpp
  c/graph.cpp
  c/inspection.cpp
  c/measuring.cpp
  c/messages.cpp
  c/model.cpp
  c/pcm.cpp
  c/pixels.cpp
  c/relay.cpp
  c/request_log.cpp
  c/retrieval.cpp
  c/runtime.cpp
  c/session.cpp
  c/settings.cpp
  c/speech.cpp
  c/store.cpp
  c/transcript.cpp
  c/transport.cpp)
add_library(nopal::nopal ALIAS nopal)
target_include_directories(nopal PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(nopal PRIVATE nopal_engine nopal_graph nopal_speech)

add_subdirectory(cactus)

set_source_files_properties(c/boundary.cpp PROPERTIES COMPILE_DEFINITIONS NOPAL_VERSION="${PROJECT_VERSION}")
set_target_properties(nopal PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
nopal_export_only(nopal "nopal_*")
