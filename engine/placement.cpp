#include "engine/placement.h"

#include "host/placement/measure.h"
#include "models/embedding/reranker.h"
#include "models/speech/model.h"
#include "models/speech/speakers/encoder.h"
#include "models/vision/model.h"

namespace nopal::engine {

std::vector<const host::Program*> programs_of(Model& model) {
  if (model.has(speech::kComponent)) return model.placed<speech::Model>().family().programs();
  if (model.has(speech::speakers::kComponent)) return {&model.placed<speech::speakers::Encoder>().program()};
  if (model.has(embedding::kComponent)) return {&model.placed<embedding::Model>().program()};
  if (model.has(embedding::kRerankingComponent)) return {&model.placed<embedding::Reranker>().program()};
  std::vector<const host::Program*> programs;
  if (model.sees()) programs = model.placed<vision::Model>().programs();
  programs.push_back(&model.placed().program());
  return programs;
}

void measure(Model& model, Reporter& reporter) {
  model.require_weights();
  const host::Runtime& host = model.host();
  const bool has_language = model.has(language::kComponent);
  if (has_language) language::Model::measure(host, model.file(), model.context(), reporter);
  if (has_language && !model.sees()) return;
  for (const host::Program* program : has_language ? model.placed<vision::Model>().programs() : programs_of(model)) {
    host::measure(host, program->ops(), program->outputs(), program->limits(), reporter);
  }
}

}  // namespace nopal::engine
