nopal_library(nopal_support
  SOURCES base64.cpp checksum.cpp fault_signals.cpp file.cpp file_checksum.cpp running_checksum.cpp json.cpp mapped_file.cpp
    log.cpp mapping.cpp plain_wav.cpp process.cpp setting.cpp spelling.cpp url.cpp utf8.cpp
  LINKS fmt::fmt nlohmann_json::nlohmann_json PkgConfig::XXHASH ${CMAKE_DL_LIBS})
if(NOPAL_LINK_DEPENDENCIES)
  target_compile_definitions(nopal_support PUBLIC NOPAL_LINK_DEPENDENCIES)
  target_link_libraries(nopal_support PUBLIC PkgConfig::NOPAL_LINKED)
else()
  target_sources(nopal_support PRIVATE system_library.cpp)
endif()

nopal_library(nopal_toml SOURCES toml.cpp LINKS nopal_encoding)
target_include_directories(nopal_toml SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
target_compile_options(nopal_toml PRIVATE $<$<CONFIG:Release>:-Os>)

nopal_library(nopal_literals SOURCES literals.cpp LINKS nopal_support)

nopal_library(nopal_regex SOURCES regex.cpp LINKS nopal_support PkgConfig::PCRE2)

nopal_library(nopal_http SOURCES http.cpp LINKS nopal_support)
if(NOPAL_WITH_NETWORK)
  target_sources(nopal_http PRIVATE curl.cpp)
  # Only its headers: the library is loaded at run time.
  target_include_directories(nopal_http SYSTEM PRIVATE $<TARGET_PROPERTY:CURL::libcurl,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(nopal_http PRIVATE NOPAL_VERSION="${PROJECT_VERSION}")
else()
  target_sources(nopal_http PRIVATE no_curl.cpp)
endif()

find_package(Iconv REQUIRED)
nopal_library(nopal_encoding SOURCES encoding.cpp LINKS nopal_support)
target_link_libraries(nopal_encoding PRIVATE Iconv::Iconv)
