// A plugin that stands in for another, runs each step on a CPU backend too, and notes how far the two differ. So any
// layer of any model is checked on its real activations. The report has a line of JSON for each step of each span.
// These options are its own, and the others go to the plugin:
//   plugin, cpu, report  files
//   half_cache           declines an int8 cache
//   decode_only          tells the plugin that each span is for decode alone
//   hides_past           from the third step on, the plugin finds zeros at the start of the host's cache
#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>

#include "plugin-api/kit/export.h"
#include "plugin-api/kit/kv.h"

namespace nopal {
namespace {

using Floats = std::vector<float>;

constexpr std::string_view kOwnOptions[] = {"plugin", "cpu", "report", "half_cache", "decode_only", "hides_past"};

struct Opened {
  Opened(const std::string& path, const npl_host& host) : host(host) {
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw std::runtime_error(dlerror());
    plugin = reinterpret_cast<decltype(&nopal_plugin_entry)>(dlsym(library, "nopal_plugin_entry"))();
    npl_message message{};
    if (plugin->open(&this->host, &backend, &device, &message) != NPL_OK) throw std::runtime_error(message.text);
  }
  ~Opened() { plugin->close(backend); }

  npl_host host;
  const npl_plugin* plugin;
  npl_backend* backend = nullptr;
  npl_device device{sizeof(npl_device)};
};

struct Compiled {
  Compiled(const Opened& opened, const npl_span& span) : plugin(*opened.plugin) {
    npl_message message{};
    if (plugin.compile(opened.backend, &span, &program, &scratch_bytes, &message) != NPL_OK) {
      throw std::runtime_error(message.text);
    }
  }
  ~Compiled() { plugin.release(program); }

  void run(const npl_run& run) const {
    npl_message message{};
    if (plugin.run(program, &run, &message) != NPL_OK) throw std::runtime_error(message.text);
  }

  const npl_plugin& plugin;
  npl_program* program = nullptr;
  std::uint64_t scratch_bytes = 0;
};

struct Witness {
  Witness(const npl_host& host, npl_device& device) {
    for (std::uint32_t i = 0; i < host.option_count; ++i) {
      const std::string key = host.option_keys[i];
      if (std::ranges::count(kOwnOptions, key) > 0) {
        files[key] = host.option_values[i];
      } else {
        keys.push_back(host.option_keys[i]);
        values.push_back(host.option_values[i]);
      }
    }
    npl_host inner = host;
    inner.option_count = 0;
    cpu = std::make_unique<Opened>(files.at("cpu"), inner);
    inner.option_keys = keys.data();
    inner.option_values = values.data();
    inner.option_count = keys.size();
    subject = std::make_unique<Opened>(files.at("plugin"), inner);
    device = subject->device;
    device.kind = NPL_DEVICE_EMULATOR;
    device.target = nullptr;
  }

  const char* decline_reason(const npl_op& op) {
    if (op.state != nullptr && op.state->type == NPL_I8 && files.contains("half_cache"))
      return "it wants half precision";
    const npl_limits typical = kit::make_limits(1, 1, 1, 1);
    const npl_question question{sizeof question, &op, &typical, 0};
    npl_cost cost{sizeof cost};
    return subject->plugin->query(subject->backend, &question, &cost, &reason) == NPL_OK ? nullptr : reason.text;
  }

  const npl_ext_sequences* follow_sequences() {
    static constexpr npl_ext_sequences kForwarding{
        sizeof(npl_ext_sequences), [](npl_backend* backend, std::uint64_t sequence, std::uint32_t position) {
          const auto& self = *reinterpret_cast<Witness*>(backend);
          self.sequences->truncate(self.subject->backend, sequence, position);
        }};
    if (subject->plugin->extension == nullptr) return nullptr;
    sequences = static_cast<const npl_ext_sequences*>(subject->plugin->extension(subject->backend, NPL_EXT_SEQUENCES));
    return sequences != nullptr ? &kForwarding : nullptr;
  }

  const npl_ext_sequences* sequences = nullptr;
  std::map<std::string, std::string> files;
  std::vector<const char*> keys, values;
  std::unique_ptr<Opened> cpu, subject;
  npl_message reason{};
};

// Relative errors: of the worst tensor, and of the worst row, which a huge first token cannot hide.
struct Difference {
  void add(const Floats& actual, const Floats& expected, std::size_t width) {
    double errors = 0, sizes = 1e-30;
    for (std::size_t first = 0; first < expected.size(); first += width) {
      double error = 0, size = 1e-30;
      for (std::size_t i = first; i < first + width; ++i) {
        error += std::pow(actual[i] - expected[i], 2);
        size += std::pow(expected[i], 2);
        largest = std::max(largest, std::abs(expected[i]));
      }
      worst = std::max(worst, std::isfinite(error) ? std::sqrt(error / size) : 1e30);
      errors += error;
      sizes += size;
    }
    whole = std::max(whole, std::isfinite(errors) ? std::sqrt(errors / sizes) : 1e30);
  }

  double worst = 0;
  double whole = 0;
  float largest = 0;
};

// Matrices without an `input_max`, and results without a range.
std::size_t count_uncalibrated(const npl_span& span) {
  std::size_t count = 0;
  for (const kit::Op op : std::span(span.ops, span.op_count)) {
    count += op->kind == NPL_OP_MATMUL && op->weights[0]->input_max == 0 ? 1 : 0;
    count +=
        std::ranges::count_if(kit::outputs(*op), [](kit::Tensor y) { return y->low >= y->high || y->typical == 0; });
  }
  return count;
}

// Of the span's outputs, as calibration saw them.
float largest_expected(const npl_span& span) {
  float largest = 0;
  for (const kit::Tensor y : std::span(span.outputs, span.output_count))
    largest = std::max({largest, y->high, -y->low});
  return largest;
}

npl_span for_decode(npl_span span) {
  span.phases = NPL_PHASE_DECODE;
  return span;
}

class Trial {
 public:
  Trial(const Witness& witness, const npl_span& span)
      : report_(witness.files.at("report")),
        hides_past_(witness.files.contains("hides_past")),
        span_(witness.files.contains("decode_only") ? for_decode(span) : span),
        cpu_(*witness.cpu, span),
        subject_(*witness.subject, span_) {}

  std::size_t scratch_bytes() const { return std::max(cpu_.scratch_bytes, subject_.scratch_bytes); }

  void run(const npl_run& run) const {
    cpu_.run(run);
    const std::vector<Made> expected = take(run, true);
    const bool hides = hides_past_ && ++steps_ > 2;
    if (hides) exchange_first_position(*run.sequences[0]);
    subject_.run(run);
    if (hides) exchange_first_position(*run.sequences[0]);
    const std::vector<Made> actual = take(run, false);
    Difference difference;
    for (std::size_t i = 0; i < actual.size(); ++i) difference.add(actual[i].rows, expected[i].rows, actual[i].width);
    std::ofstream(report_, std::ios::app)
        << R"({"first": ")" << span_.ops[0]->layer << R"(", "last": ")" << span_.ops[span_.op_count - 1]->layer
        << R"(", "ops": )" << span_.op_count << R"(, "position": )" << run.sequences[0]->position << R"(, "tokens": )"
        << run.sequences[0]->tokens << R"(, "error": )" << difference.worst << R"(, "whole_error": )"
        << difference.whole << R"(, "largest": )" << difference.largest << R"(, "largest_expected": )"
        << largest_expected(span_) << R"(, "uncalibrated": )" << count_uncalibrated(span_) << "}\n";
  }

 private:
  struct Made {
    std::size_t width;
    Floats rows;
  };

  // The outputs, and this step's state. Erasing them leaves nothing for a plugin that writes none to pass by.
  std::vector<Made> take(const npl_run& run, bool erase) const {
    const npl_sequence& step = *run.sequences[0];
    std::vector<Made> made;
    for (std::size_t i = 0; i < span_.output_count; ++i) {
      const npl_tensor& tensor = *span_.outputs[i];
      const std::span values(static_cast<float*>(run.outputs[i]),
                             std::size_t{tensor.rows == NPL_ROWS_TOKENS ? step.tokens : step.wanted} * tensor.width);
      made.push_back({tensor.width, {values.begin(), values.end()}});
      if (erase) std::ranges::fill(values, 0);
    }
    for (const kit::Op op : std::span(span_.ops, span_.op_count)) {
      if (op->kind == NPL_OP_CAUSAL_CONV) {
        const std::span next(step.states[op->state->id]->next, std::size_t{op->state->heads} * op->state->width);
        made.push_back({op->state->width, {next.begin(), next.end()}});
        if (erase) std::ranges::fill(next, 1);
      }
      if (op->kind != NPL_OP_STORE_KV) continue;
      const npl_state& state = *op->state;
      const Floats zeros(state.width);
      Made keys{op->inputs[0]->width, Floats(std::size_t{step.tokens} * op->inputs[0]->width)}, values = keys;
      for (std::size_t i = 0; i < std::size_t{step.tokens} * state.heads; ++i) {
        const std::size_t head = i % state.heads, position = step.position + i / state.heads, at = i * state.width;
        kit::read_kv(state, *step.states[state.id], head, position, &keys.rows[at], &values.rows[at]);
        if (erase) kit::write_kv(state, *step.states[state.id], head, position, zeros.data(), zeros.data());
      }
      made.insert(made.end(), {keys, values});
    }
    return made;
  }

  // With zeros, and back again.
  void exchange_first_position(const npl_sequence& step) const {
    for (const kit::Op op : std::span(span_.ops, span_.op_count)) {
      if (!kit::is_attention(*op)) continue;
      const npl_state& state = *op->state;
      Floats held(std::size_t{2} * state.width), &other = hidden_.try_emplace(state.id, held).first -> second;
      kit::read_kv(state, *step.states[state.id], 0, 0, held.data(), &held[state.width]);
      kit::write_kv(state, *step.states[state.id], 0, 0, other.data(), &other[state.width]);
      other = held;
    }
  }

  std::string report_;
  bool hides_past_;
  mutable std::size_t steps_ = 0;
  mutable std::map<std::uint32_t, Floats> hidden_;  // by state
  npl_span span_;
  Compiled cpu_, subject_;
};

}  // namespace
}  // namespace nopal

const npl_plugin* nopal_plugin_entry() {
  static constexpr npl_plugin kPlugin = [] {
    npl_plugin plugin = nopal::kit::make_plugin<nopal::Witness, nopal::Trial>("witness", "1");
    plugin.extension = [](npl_backend* backend, const char* name) -> const void* {
      auto& witness = *reinterpret_cast<nopal::Witness*>(backend);
      return name == std::string_view(NPL_EXT_SEQUENCES) ? witness.follow_sequences() : nullptr;
    };
    return plugin;
  }();
  return &kPlugin;
}
