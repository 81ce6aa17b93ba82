/* A library, but no plugin. */
__attribute__((visibility("default"))) const void* driver_table(void) { return 0; }
