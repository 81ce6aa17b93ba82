nopal_library(nopal_host
  SOURCES backend.cpp cores.cpp executor.cpp loader.cpp placement.cpp program.cpp runtime.cpp state.cpp thread_team.cpp
  LINKS nopal_kit nopal_support Boost::headers Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(nopal_host PRIVATE BOOST_DLL_USE_STD_FS)
