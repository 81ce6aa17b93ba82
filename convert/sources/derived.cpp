#include "convert/sources/derived.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "support/json.h"

namespace nopal::source {
namespace {

std::int64_t length_of(const TensorInfo& tensor) { return tensor.shape.size() == 1 ? tensor.columns() : tensor.rows(); }

}  // namespace

DerivedSource::DerivedSource(std::unique_ptr<Source> base) : base_(std::move(base)), tensors_(base_->tensors()) {
  for (const TensorInfo& info : base_->tensors()) origins_[info.name] = {&info, {}};
}

void DerivedSource::drop(const std::string& name) {
  origins_.erase(name);
  const auto place = std::ranges::lower_bound(tensors_, name, {}, &TensorInfo::name);
  if (place != tensors_.end() && place->name == name) tensors_.erase(place);
}

void DerivedSource::rename(const std::string& name, const std::string& new_name) {
  const TensorInfo* found = find_tensor(name);
  if (found == nullptr) return;
  TensorInfo info = *found;
  info.name = new_name;
  Origin origin = origins_.at(name);
  drop(std::string(name));  // a copy, since `name` may lie in the list
  insert(std::move(info), std::move(origin));
}

void DerivedSource::flatten(const std::string& name) {
  const TensorInfo* found = find_tensor(name);
  if (found == nullptr || found->shape.size() < 3 || found->shape[0] == 0) return;
  const Shape shape{found->shape[0], found->rows() / found->shape[0] * found->columns()};
  insert({name, shape, found->rounded}, origins_.at(name));
}

void DerivedSource::define(const std::string& name, Shape shape, std::function<std::vector<float>()> make) {
  insert({name, std::move(shape)}, {nullptr, std::move(make)});
}

void DerivedSource::gather(const std::string& name, const std::vector<Run>& runs) {
  struct Part {
    ReadRows read;
    std::int64_t first, count, length, end;
  };
  TensorInfo info = require(runs.at(0).tensor);
  const bool is_vector = info.shape.size() == 1;
  const std::int64_t columns = is_vector ? 1 : info.columns(), first_length = length_of(info);
  std::vector<Part> parts;
  std::int64_t total = 0;
  for (const Run& run : runs) {
    const TensorInfo& tensor = require(run.tensor);
    if ((tensor.shape.size() == 1) != is_vector || (!is_vector && tensor.columns() != columns) ||
        run.first + run.count > length_of(tensor)) {
      fail(ErrorKind::kBadFile, "tensor {} is {}, which does not fit the model's configuration", run.tensor,
           fmt::join(tensor.shape, " by "));
    }
    if (run.count > 0) parts.push_back({reader(tensor), run.first, run.count, length_of(tensor), total + run.count});
    total += run.count;
  }
  const auto read = [parts = std::move(parts), is_vector, columns](std::int64_t skipped, std::span<float> out) {
    const auto first = std::ranges::upper_bound(parts, skipped, {}, &Part::end);
    if (first != parts.end()) skipped -= first->end - first->count;
    for (const Part& part : std::span(first, parts.end())) {
      if (out.empty()) break;
      const std::int64_t count = std::min<std::int64_t>(part.count - skipped, std::ssize(out) / columns);
      if (count > 0 && is_vector) {
        std::vector<float> all(part.length);
        part.read(0, all);
        std::copy_n(all.begin() + part.first, count, out.begin());
      } else if (count > 0) {
        part.read(part.first + skipped, out.first(count * columns));
      }
      out = out.subspan(std::max<std::int64_t>(count, 0) * columns);
      skipped = std::max<std::int64_t>(skipped - part.count, 0);
    }
  };
  const std::uint64_t bytes = info.bytes * total / std::max<std::int64_t>(first_length, 1);
  insert({name, is_vector ? Shape{total} : Shape{total, columns}, info.rounded, info.type, bytes}, {.read = read});
}

void DerivedSource::transform(const std::string& name, std::function<void(std::span<float> row)> change) {
  const TensorInfo& info = require(name);
  const auto read = [read = reader(info), change = std::move(change), columns = info.columns()](std::int64_t first_row,
                                                                                                std::span<float> out) {
    read(first_row, out);
    for (; !out.empty(); out = out.subspan(columns)) change(out.first(columns));
  };
  insert(info, {.read = read});
}

void DerivedSource::require_length(const std::string& name, std::int64_t length) const {
  if (length_of(require(name)) == length) return;
  fail(ErrorKind::kBadFile, "tensor {} is {}, but the model's configuration needs {} rows", name,
       fmt::join(require(name).shape, " by "), length);
}

DerivedSource::ReadRows DerivedSource::reader(const TensorInfo& tensor) const {
  return [base = base_.get(), origin = origins_.at(tensor.name), columns = tensor.columns()](std::int64_t first_row,
                                                                                             std::span<float> out) {
    if (origin.read) return origin.read(first_row, out);
    if (origin.stored != nullptr)
      return base->read_rows(*origin.stored, first_row * columns / origin.stored->columns(), out);
    std::copy_n(origin.make().begin() + first_row * columns, out.size(), out.begin());
  };
}

const TensorInfo& DerivedSource::require(const std::string& name) const {
  const TensorInfo* info = find_tensor(name);
  if (info == nullptr) fail(ErrorKind::kBadFile, "the model has no tensor {}", name);
  return *info;
}

std::vector<float> DerivedSource::original(const std::string& name, const Shape& shape) const {
  const TensorInfo* info = base_->find_tensor(name);
  if (info == nullptr) fail(ErrorKind::kBadFile, "the model has no tensor {}", name);
  if (info->shape != shape) {
    fail(ErrorKind::kBadFile, "tensor {} is {}, but the model's configuration needs {}", name,
         fmt::join(info->shape, " by "), fmt::join(shape, " by "));
  }
  std::vector<float> values(info->rows() * info->columns());
  base_->read_rows(*info, 0, values);
  return values;
}

Json DerivedSource::side_file(const std::string& name) const { return base_->side_file(name); }

Json DerivedSource::added_tokens() const { return base_->added_tokens(); }

Json DerivedSource::special_tokens() const { return base_->special_tokens(); }

void DerivedSource::read_rows(const TensorInfo& tensor, std::int64_t first_row, std::span<float> out) const {
  if (out.empty()) return;  // a tensor may have no columns
  const Origin& origin = origins_.at(tensor.name);
  if (origin.read) return origin.read(first_row, out);
  const std::int64_t first = first_row * tensor.columns();
  if (origin.stored != nullptr) return base_->read_rows(*origin.stored, first / origin.stored->columns(), out);

  const std::lock_guard lock(mutex_);
  if (made_name_ != tensor.name) {
    made_ = origin.make();
    made_name_ = tensor.name;
  }
  if (first + out.size() > made_.size()) fail(ErrorKind::kBadFile, "tensor {} is short of values", tensor.name);
  std::copy_n(made_.begin() + first, out.size(), out.begin());
}

void DerivedSource::insert(TensorInfo info, Origin origin) {
  drop(info.name);
  origins_[info.name] = std::move(origin);
  const auto place = std::ranges::lower_bound(tensors_, info.name, {}, &TensorInfo::name);
  tensors_.insert(place, std::move(info));
}

}  // namespace nopal::source
