nopal_library(nopal_support
  SOURCES checksum.cpp file.cpp json.cpp mapping.cpp system_library.cpp
  LINKS fmt::fmt nlohmann_json::nlohmann_json PkgConfig::XXHASH ${CMAKE_DL_LIBS})
