target_sources(nopal_cli PRIVATE chat.cpp conversation.cpp options.cpp request.cpp run.cpp)

if(NOPAL_LINK_DEPENDENCIES)
  target_sources(nopal_cli PRIVATE no_line_editor.cpp)
  return()
endif()
target_sources(nopal_cli PRIVATE line_editor.cpp)

# Only its header: the library is loaded when a chat starts.
find_path(LIBEDIT_INCLUDE_DIR histedit.h REQUIRED)
target_include_directories(nopal_cli SYSTEM PRIVATE ${LIBEDIT_INCLUDE_DIR})
