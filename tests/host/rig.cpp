#include "tests/host/rig.h"

namespace nopal::host {

Toy::Toy(const Shape& shape) : random_(shape.seed) {
  graph.begin_layer("embedding");
  kit::Tensor x = graph.embed(graph.input("ids", NPL_I32, 1), weight(16, kWidth));
  for (const std::uint32_t kind : shape.states) {
    graph.begin_layer(shape.prefix + std::to_string(layer_outputs.size()));
    kit::Tensor h = graph.rms_norm(x, weight(1, kWidth), 1e-5F);
    if (kind == NPL_STATE_FIXED) {
      h = graph.causal_conv(h, weight(3, kWidth));
    } else {
      const npl_state* state = graph.state(kind, shape.state_type, 2, kWidth / 2, kind == NPL_STATE_RING ? kWindow : 0);
      const kit::Tensor q = graph.rope(graph.matmul(h, weight(kWidth, kWidth)), weight(1, 2));
      if (kind != NPL_STATE_READ_ONLY) graph.store_kv(q, h, state);
      h = graph.attention(q, state, 0.5F);
    }
    x = layer_outputs.emplace_back(graph.add(x, graph.matmul(h, weight(kWidth, kWidth))));
  }
  graph.begin_layer("head");
  logits = graph.matmul(graph.pick(x), weight(kWidth, kWidth));
}

npl_weight Toy::weight(std::uint32_t rows, std::uint32_t columns) {
  Floats& values = values_.emplace_back(rows * columns);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random_);
  return {sizeof(npl_weight), "weight", NPL_F32, rows, columns, 0, values.data(), values.size() * sizeof(float)};
}

Floats Conversation::step(Phase phase, const Ids& ids) {
  Floats logits(Toy::kWidth);
  const Step step{&state, static_cast<std::uint32_t>(ids.size()), 1};
  const void* input = ids.data();
  void* output = logits.data();
  executor.run(phase, {&step, 1}, {&input, 1}, {&output, 1});
  return logits;
}

Floats Conversation::answer() {
  Floats all = step(Phase::kPrefill, {3, 1, 4, 1, 5});
  for (const std::int32_t id : {9, 2, 6}) std::ranges::copy(step(Phase::kDecode, {id}), std::back_inserter(all));
  return all;
}

std::vector<std::string> Conversation::backends_used() const {
  std::vector<std::string> names;
  std::ranges::transform(executor.backends_used(), std::back_inserter(names), &Backend::name);
  return names;
}

std::string initials(const Program& program, Phase phase) {
  std::string text;
  for (const LayerChoice& layer : program.placement(phase).layers) text += layer.backend->name()[0];
  return text;
}

Rig::Rig() {
  make_folders(folder / "plugins");
  std::filesystem::copy(BUILD_FOLDER "/lib/nopal/backends/libnopal_reference.so", folder / "plugins/reference.so");
  settings.threads = 1;
  settings.measure = false;  // puppets state their costs, so that plans do not depend on the clock
  settings.layer_groups = kGroups;
  settings.plugin_dirs = {folder / "plugins"};
  settings.cache_folder = folder / "cache";
}

Path Rig::install(const std::string& plugin, const std::string& name) {
  Path path = folder / ("plugins/" + name + ".so");
  std::filesystem::copy(BUILD_FOLDER "/tests/plugins/" + plugin + ".so", path);
  return path;
}

void Rig::rebuild(const std::string& name) {
  const Path path = folder / ("plugins/" + name + ".so");
  const auto time = std::filesystem::last_write_time(path);
  std::string bytes = read_file(path);
  bytes.at(bytes.find("a compiled graph")) = 'A';
  write_file_atomically(path, bytes);
  std::filesystem::last_write_time(path, time);
}

void Rig::add_puppet(const std::string& name, BackendOptions options) {
  install("puppet", name);
  settings.backend_options[name] = std::move(options);
}

void Rig::pin(const std::string& layers, const std::string& backend, std::optional<Phase> phase) {
  settings.pins.push_back({LayerPattern(layers, kGroups), backend, phase});
}

const Runtime& Rig::start() {
  runtime.reset();
  warnings.clear();
  runtime = std::make_unique<Runtime>(settings, [this](std::string_view text) {
    const std::lock_guard lock(mutex_);
    warnings.emplace_back(text);
  });
  return *runtime;
}

const Candidate& Rig::candidate(const std::string& name) const {
  const auto& all = runtime->candidates();
  return all.at(std::ranges::find(all, name, &Candidate::name) - all.begin());
}

Floats Rig::expected_answer(const Toy::Shape& shape) {
  const Runtime plain({.threads = 1, .plugin_libraries = {BUILD_FOLDER "/lib/nopal/backends/libnopal_reference.so"}},
                      [](std::string_view) {});
  Toy toy(shape);
  return Conversation(plain, toy).answer();
}

}  // namespace nopal::host
