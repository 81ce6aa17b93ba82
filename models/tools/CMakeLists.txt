nopal_library(nopal_tools
  SOURCES calls.cpp chat.cpp chat_encoder.cpp definitions.cpp relevance.cpp reply.cpp syntax.cpp
  LINKS nopal_grammar nopal_language)
