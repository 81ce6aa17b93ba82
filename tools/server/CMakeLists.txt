# `nopal serve`, a part of the command that is compiled apart from the rest.
add_library(nopal_server OBJECT command.cpp)
target_link_libraries(nopal_server PRIVATE nopal nopal_support)
target_compile_options(nopal_server PRIVATE $<$<CONFIG:Release>:-Os>)
set_target_properties(nopal_server PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(nopal_cli PRIVATE nopal_server Threads::Threads)

if(NOT NOPAL_WITH_NETWORK)
  target_sources(nopal_server PRIVATE no_network.cpp)
  return()
endif()

target_sources(nopal_server PRIVATE
  serve.cpp service_manager.cpp start.cpp
  api/anthropic.cpp api/anthropic_request.cpp api/ollama.cpp api/ollama_request.cpp api/responses.cpp
  api/responses_request.cpp api/blocks.cpp api/generation.cpp api/openapi.cpp api/protocol.cpp api/tiktoken.cpp
  api/choices.cpp api/completion_request.cpp api/completions.cpp api/embeddings.cpp api/messages.cpp api/rerank.cpp
  api/management.cpp api/markdown.cpp api/named_requests.cpp
  api/live.cpp api/notes.cpp api/transcript.cpp api/transcriptions.cpp
  api/metrics.cpp api/path_filter.cpp api/routes.cpp api/status.cpp api/warnings.cpp api/wire.cpp
  http/access_policy.cpp http/body_reader.cpp http/exchange.cpp http/http_server.cpp http/multipart.cpp
  http/reply.cpp http/socket.cpp
  models/admission_queue.cpp models/captions.cpp models/download.cpp models/model_cache.cpp models/model_registry.cpp
  models/runtime.cpp models/session_pool.cpp
  api/page.cpp)

# Only their headers: the libraries are loaded at run time.
find_path(MICROHTTPD_INCLUDE_DIR microhttpd.h REQUIRED)
find_path(MD4C_INCLUDE_DIR md4c.h REQUIRED)
target_include_directories(nopal_server SYSTEM PRIVATE ${MICROHTTPD_INCLUDE_DIR} ${MD4C_INCLUDE_DIR})

# The page is built in, as strings. Editing it recompiles one small file.
file(GLOB_RECURSE page_files CONFIGURE_DEPENDS page/*.css page/*.html page/*.js page/*.svg)
set(entries "")
foreach(file ${page_files})
  cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/page OUTPUT_VARIABLE name)
  file(READ ${file} contents)
  string(APPEND entries "{\"${name}\", R\"page(${contents})page\"},\n")
endforeach()
file(CONFIGURE OUTPUT page.inc CONTENT "@entries@" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
target_include_directories(nopal_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

file(READ openapi.yaml contents)
file(CONFIGURE OUTPUT openapi.inc CONTENT "R\"yaml(@contents@)yaml\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS openapi.yaml)
set_source_files_properties(api/openapi.cpp api/page.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

install(FILES nopal.service DESTINATION share/nopal)
