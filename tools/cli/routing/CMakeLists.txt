target_sources(nopal_cli PRIVATE calibrate.cpp)
