nopal_library(nopal_router
  SOURCES
    budget.cpp content.cpp pattern.cpp policy.cpp router.cpp settings.cpp
    cloud/chat.cpp cloud/client.cpp cloud/event_stream.cpp cloud/quirks.cpp cloud/refusal.cpp
    cloud/transcription.cpp
    confidence/calibration.cpp confidence/evidence.cpp confidence/fit.cpp confidence/grading.cpp confidence/odds.cpp
    confidence/report.cpp confidence/scorer.cpp
  LINKS nopal_http nopal_regex PkgConfig::UTF8PROC)
# These wait for the network, and this level compiles much sooner.
set_source_files_properties(
  content.cpp cloud/chat.cpp cloud/quirks.cpp cloud/refusal.cpp cloud/transcription.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
# Their loops over hidden states need the vectoriser.
set_source_files_properties(confidence/evidence.cpp confidence/fit.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
