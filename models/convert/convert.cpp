#include "models/convert/convert.h"

#include "models/convert/import.h"
#include "support/error.h"

namespace nopal::convert {

void convert(const host::Runtime& /*runtime*/, const Path& source_path, const std::string& source_name,
             const Path& output, const Options& options, Reporter& reporter) {
  if (options.bits != kHalfPrecisionBits) fail(ErrorKind::kUnsupported, "only 16 bits are supported");
  std::unique_ptr<source::Source> source = source::open_source(source_path);
  if (!options.lora.empty()) source = source::with_lora(std::move(source), options.lora);
  AtomicFile result(output);
  import_half_precision(*source, source_name, result.file(), reporter);
  result.commit();
}

}  // namespace nopal::convert
