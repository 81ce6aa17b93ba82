// A plugin for QEMU 10 that prints how many instructions a single-threaded program ran. No package has QEMU's header,
// so its functions are declared here.
#include <stdint.h>
#include <stdio.h>

struct block;
size_t qemu_plugin_tb_n_insns(const struct block* block);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, struct block*));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block* block, void (*callback)(unsigned, void*), int flags,
                                          void* data);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t, void*), void* data);

int qemu_plugin_version = 4;
static size_t total;

static void count(unsigned cpu, void* instructions) { total += (size_t)instructions; }

static void watch(uint64_t id, struct block* block) {
  qemu_plugin_register_vcpu_tb_exec_cb(block, count, 0, (void*)qemu_plugin_tb_n_insns(block));
}

static void report(uint64_t id, void* data) { fprintf(stderr, "\ninstructions: %zu\n", total); }

int qemu_plugin_install(uint64_t id, const void* information, int argc, char** argv) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, watch);
  qemu_plugin_register_atexit_cb(id, report, NULL);
  return 0;
}
