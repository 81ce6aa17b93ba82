#include "convert/convert.h"
#include "convert/preview.h"
#include "convert/sources/gguf_mmproj.h"
#include "engine/store.h"

#include "engine/routing/built_in.h"
#include "support/error.h"

namespace nopal::engine {
namespace {

// A file records a local source's name, but not where on this machine it was.
std::string public_name(const std::string& source) {
  if (!path_exists(source)) return source;
  const Path path = std::filesystem::absolute(source).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).filename().string();
}

// A file must not depend on an accelerator's rounding, nor wait for it to compile hundreds of small programs.
void convert_on_cpu(const Runtime& runtime, const Path& source, const std::string& name, const Path& output,
                    const convert::Options& options, Reporter& reporter) {
  host::Settings settings = runtime.host.settings();
  settings.cpu_only = true;
  settings.retry_plugins = false;
  settings.trace.clear();
  settings.memory_bytes = 0;
  bool is_open = false;  // what opening warns of has been said once already
  const host::Runtime cpu(std::move(settings), [&](std::string_view message) {
    if (is_open) runtime.host.warn(message);
  });
  is_open = true;
  convert::convert(cpu, source, name, output, options, reporter, [&](std::shared_ptr<const cact::Reader> reader) {
    return calibration_to_embed(cpu, language::ModelFile(std::move(reader)), reporter);
  });
}

}  // namespace

hub::Importer make_importer(const Runtime& runtime, Reporter& reporter, bool quick) {
  return {.check_config = convert::check_config,
          .convert =
              [&, quick](const Path& source, const std::string& name, const Path& output) {
                convert_on_cpu(runtime, source, name, output, {.quick = quick}, reporter);
              },
          .reads_projector = source::reads_mmproj};
}

void convert_model(const Runtime& runtime, const std::string& name, const Path& output, const convert::Options& options,
                   Reporter& reporter) {
  // An output that cannot be written should fail now, not after the download and the work.
  static_cast<void>(AtomicFile(output));
  const std::string source = settings_of(runtime, name).source;
  convert_on_cpu(runtime, open_store(runtime, reporter).source(source, reporter), public_name(source), output, options,
                 reporter);
}

File write_preview(const Path& source, const std::string& name) {
  std::error_code error;
  const Path folder = std::filesystem::temp_directory_path(error);
  if (error) fail(ErrorKind::kIo, "there is no folder for temporary files: {}; check TMPDIR", error.message());
  File file = File::temporary(folder);
  convert::write_preview(source, public_name(name), file);
  return file;
}

}  // namespace nopal::engine
