/* Needs a library that is not there. */
#include <nopal/plugin.h>

const void* driver_table(void);

const npl_plugin* nopal_plugin_entry(void) { return driver_table(); }
