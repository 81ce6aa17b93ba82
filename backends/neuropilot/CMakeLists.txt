# MediaTek ships its adapter for Android and Linux.
if(APPLE)
  return()
endif()

nopal_plugin(neuropilot SOURCES adapter.cpp memory.cpp network.cpp plugin.cpp translate.cpp LINKS nopal_npu)

set(NOPAL_NEUROPILOT_SDK "" CACHE PATH "The folder of NeuronAdapter.h, to check the neuropilot backend's declarations")
if(NOPAL_NEUROPILOT_SDK)
  target_sources(nopal_neuropilot PRIVATE sdk_check.cpp)
  target_include_directories(nopal_neuropilot SYSTEM PRIVATE ${NOPAL_NEUROPILOT_SDK})
endif()
