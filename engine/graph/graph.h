// An app's own model: named matrices and the ops between them, cut into stages for the backends.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/graph/stage.h"
#include "models/cact/reader.h"

namespace nopal::graph {

class Graph {
 public:
  Graph(const host::Runtime& runtime, cact::Stamps stamps, std::uint32_t context)
      : runtime_(runtime), stamps_(std::move(stamps)), context_(context) {}

  void add(const JsonFields& fields);
  void bind(const std::string& name, std::span<const std::byte> bytes);
  // `should_continue` is called between stages.
  void execute(const std::function<bool()>& should_continue);
  const Value& output(const std::string& name);
  void rewind();
  void clear();

  // Of the last execution.
  std::uint32_t position() const;
  std::vector<host::LayerChoice> plan() const;

 private:
  // Exactly one member is set.
  struct Step {
    const Node* on_host;
    std::unique_ptr<Stage> stage;
  };

  Value& find(const std::string& name);
  void declare(Value& value, const JsonFields& fields);
  void map_file(Value& value, const std::string& path, std::uint64_t offset);
  void require_intact_files();
  void map_model_tensor(Value& value, const JsonFields& fields);
  void add_op(Value& result, const std::string& op, const JsonFields& fields);
  void split_into_steps();
  void discard_steps();

  const host::Runtime& runtime_;
  cact::Stamps stamps_;
  std::uint32_t context_;
  std::map<std::string, std::unique_ptr<cact::Reader>> models_;
  std::map<std::string, std::unique_ptr<MappedFile>> files_;
  std::map<std::string, Value> values_;
  std::deque<Node> nodes_;
  std::vector<Step> steps_;  // empty until the graph is next executed
  bool has_results_ = false;
};

}  // namespace nopal::graph
