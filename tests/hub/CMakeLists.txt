nopal_test_driver(hub_driver SOURCES hub_driver.cpp LINKS nopal_hub)

# The store as a build without the network has it: the linker takes this download() before the library's.
get_target_property(hub_folder nopal_hub SOURCE_DIR)
nopal_test_driver(hub_driver_no_network SOURCES hub_driver.cpp ${hub_folder}/no_download.cpp LINKS nopal_hub)
