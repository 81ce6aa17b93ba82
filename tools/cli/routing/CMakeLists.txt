target_sources(nopal_cli PRIVATE calibrate.cpp plot.cpp route.cpp)
