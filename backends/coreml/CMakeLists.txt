# It needs nothing of Apple's to build. Elsewhere it says why it is unavailable, and the tests run it on a stand-in.
nopal_plugin(coreml
  SOURCES compute_plan.cpp folder.cpp mil.cpp model.cpp package.cpp plugin.cpp runtime.cpp translate.cpp weights.cpp
  LINKS nopal_npu)

option(NOPAL_COREML_SDK "Check the coreml backend's declarations against the headers of Xcode's SDK" OFF)
if(NOPAL_COREML_SDK)
  target_sources(nopal_coreml PRIVATE sdk_check.mm)
  set_source_files_properties(sdk_check.mm PROPERTIES LANGUAGE CXX
    COMPILE_OPTIONS "-xobjective-c++;-Werror=objc-method-access;-Wno-nonnull;-Wno-deprecated-declarations")
endif()
