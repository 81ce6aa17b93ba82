#include "tools/cli/speech/question.h"

#include "tools/cli/command.h"

namespace nopal::cli {

std::string transcribe_question(Invocation& /*invocation*/) { throw UsageError("not built yet"); }

}  // namespace nopal::cli
