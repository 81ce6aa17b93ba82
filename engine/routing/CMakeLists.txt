target_sources(nopal_engine PRIVATE batch_generation.cpp built_in.cpp calibrate.cpp confidence.cpp eval_set.cpp)

# The mix of requests is built in, as a string.
file(READ mix.jinja mix)
file(CONFIGURE OUTPUT mix.inc CONTENT "R\"jinja(@mix@)jinja\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS mix.jinja)
target_include_directories(nopal_engine PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
