# Qualcomm ships its libraries for Linux and Android.
if(APPLE OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  return()
endif()

nopal_plugin(qnn SOURCES connection.cpp context.cpp driver.cpp plugin.cpp translate.cpp LINKS nopal_npu)
