nopal_plugin(reference SOURCES reference/ops.cpp reference/plugin.cpp LINKS nopal_kit)
