/* Takes NPL_OP_ADD where it stands alone. It is built against the kept 1.0 header, and as if against a later one. */
#include <nopal/plugin.h>
#include <stdio.h>

#ifdef FROM_A_LATER_ABI
typedef struct later_plugin {
  npl_plugin known;
  void (*unheard_of[8])(void);
} later_plugin;

typedef struct later_device {
  npl_device known;
  uint64_t unheard_of;
} later_device;

static const void* any_extension(npl_backend* backend, const char* name) {
  (void)backend;
  return name[0] == 'v' ? "vendor.unheard-of/3" : NULL;
}
#endif

static npl_status open_adder(const npl_host* host, npl_backend** backend, npl_device* device, npl_message* message) {
  (void)backend;
  if (device->struct_size < sizeof *device || host->struct_size < sizeof *host ||
      !host->extension(host, NPL_EXT_WEIGHTS) || host->extension(host, "nopal.unheard-of/1")) {
    snprintf(message->text, sizeof message->text, "the host is not what ABI 1.0 promises");
    return NPL_FAILED;
  }
#ifdef FROM_A_LATER_ABI
  if (device->struct_size >= sizeof(later_device)) ((later_device*)device)->unheard_of = 1;
#endif
  device->kind = NPL_DEVICE_ACCELERATOR;
  return NPL_OK;
}

static void close_adder(npl_backend* backend) { (void)backend; }

static npl_status query(npl_backend* backend, const npl_question* question, npl_cost* cost, npl_message* message) {
  (void)backend, (void)cost;
  snprintf(message->text, sizeof message->text, "it only adds");
  return question->op->kind == NPL_OP_ADD && question->op->revision == 1 ? NPL_OK : NPL_DECLINED;
}

static npl_status compile(npl_backend* backend, const npl_span* span, npl_program** program, uint64_t* scratch_bytes,
                          npl_message* message) {
  (void)backend, (void)scratch_bytes, (void)message;
  *program = (npl_program*)span;
  return span->op_count == 1 && span->input_count == 2 && span->output_count == 1 ? NPL_OK : NPL_FAILED;
}

static npl_status run(npl_program* program, const npl_run* run, npl_message* message) {
  (void)message;
  const npl_tensor* sum = ((const npl_span*)program)->outputs[0];
  const float *a = run->inputs[0], *b = run->inputs[1];
  size_t rows = 0;
  for (uint32_t i = 0; i < run->sequence_count; ++i) {
    rows += sum->rows == NPL_ROWS_TOKENS ? run->sequences[i]->tokens : run->sequences[i]->wanted;
  }
  for (size_t i = 0; i < rows * sum->width; ++i) ((float*)run->outputs[0])[i] = a[i] + b[i];
  return NPL_OK;
}

static void release(npl_program* program) { (void)program; }

#ifndef PLUGIN_NAME
#define PLUGIN_NAME "oldest"
#endif

const npl_plugin* nopal_plugin_entry(void) {
#ifdef FROM_A_LATER_ABI
  static const later_plugin plugin = {{sizeof plugin, NPL_ABI_MAJOR, NPL_ABI_MINOR + 7, "newer", "1", open_adder,
                                       close_adder, query, compile, run, release, any_extension}};
  return &plugin.known;
#else
  static const npl_plugin plugin = {sizeof plugin, NPL_ABI_MAJOR, NPL_ABI_MINOR, PLUGIN_NAME, "1",    open_adder,
                                    close_adder,   query,         compile,       run,         release};
  return &plugin;
#endif
}
