nopal_library(nopal_hub SOURCES folders.cpp names.cpp slot.cpp store.cpp LINKS nopal_support)

if(NOPAL_WITH_NETWORK)
  target_sources(nopal_hub PRIVATE
    digest.cpp download.cpp http.cpp partial_file.cpp repository.cpp settings.cpp)
  # Only their headers: the libraries are loaded at run time.
  target_include_directories(nopal_hub SYSTEM PRIVATE
    $<TARGET_PROPERTY:CURL::libcurl,INTERFACE_INCLUDE_DIRECTORIES> ${OPENSSL_INCLUDE_DIR})
  set_source_files_properties(http.cpp PROPERTIES COMPILE_DEFINITIONS NOPAL_VERSION="${PROJECT_VERSION}")
else()
  target_sources(nopal_hub PRIVATE no_download.cpp)
endif()
