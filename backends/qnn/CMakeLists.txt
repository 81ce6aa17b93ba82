# Qualcomm ships its libraries for Linux and Android.
if(APPLE OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  return()
endif()

nopal_plugin(qnn SOURCES connection.cpp context.cpp driver.cpp memory.cpp plugin.cpp translate.cpp LINKS nopal_npu)

set(NOPAL_QNN_SDK "" CACHE PATH "Qualcomm's QAIRT SDK, to check the qnn backend's declarations against its headers")
if(NOPAL_QNN_SDK)
  target_sources(nopal_qnn PRIVATE sdk_check.cpp)
  target_include_directories(nopal_qnn SYSTEM PRIVATE ${NOPAL_QNN_SDK}/include/QNN)
endif()
