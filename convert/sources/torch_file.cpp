// A pickle describes each tensor as a view of a storage, whose bytes lie elsewhere in the file.
#include "convert/sources/torch_file.h"

#include <algorithm>

#include "convert/sources/pickle.h"
#include "convert/sources/zip_directory.h"
#include "support/error.h"

namespace nopal::source {
namespace {

constexpr std::uint64_t kMaxPickleBytes = 16 << 20;
constexpr std::size_t kMaxNameBytes = 1024;

struct StorageType {
  std::string_view name;
  const char* encoding;
  std::uint64_t value_bytes;
};

constexpr StorageType kStorageTypes[] = {{"torch.FloatStorage", "F32", 4},     {"torch.HalfStorage", "F16", 2},
                                         {"torch.BFloat16Storage", "BF16", 2}, {"torch.DoubleStorage", "F64", 8},
                                         {"torch.LongStorage", "I64", 8},      {"torch.IntStorage", "I32", 4},
                                         {"torch.ShortStorage", "I16", 2},     {"torch.CharStorage", "I8", 1},
                                         {"torch.ByteStorage", "U8", 1},       {"torch.BoolStorage", "BOOL", 1}};

struct TensorView {
  TensorEntry entry;  // whose offset is from the start of the storage
  std::string storage;
  std::uint64_t value_bytes;
};

class StateDictionary {
 public:
  StateDictionary(const Pickle& pickle, std::string path) : path_(std::move(path)) {
    const PickleValue& root = *model_state(pickle.root());
    std::span<PickleValue* const> items = root.items;
    if (root.kind != PickleValue::kDict) {
      require_call(root, "collections.OrderedDict");
      items = items.subspan(2);
      // Python 2 passes the items as a list of pairs.
      if (const PickleValue& arguments = item(root, 1); !arguments.items.empty()) {
        for (const PickleValue* pair : item(arguments, 0).items) add(item(*pair, 0), item(*pair, 1));
      }
    }
    for (std::size_t i = 0; i + 1 < items.size(); i += 2) add(*items[i], *items[i + 1]);
    for (const PickleValue& value : pickle.values()) {
      if (value.kind != PickleValue::kPersistent) continue;
      const std::string_view key = item(item(value, 0), 2).text;
      if (key.size() > kMaxNameBytes) reject();
      value_bytes[key] = type_of(value).value_bytes;
    }
  }

  std::vector<TensorView> views;
  std::map<std::string_view, std::uint64_t> value_bytes;  // of every storage, by its key in the pickle's bytes

 private:
  // A training checkpoint has the model's tensors beside the optimizer's.
  static const PickleValue* model_state(const PickleValue& root) {
    for (std::size_t i = 0; root.kind == PickleValue::kDict && i + 1 < root.items.size(); i += 2) {
      if (root.items[i]->text == "model_state") return &*root.items[i + 1];
    }
    return &root;
  }

  [[noreturn]] void reject() const { fail(ErrorKind::kBadFile, "{} is not a dictionary of tensors", path_); }

  const PickleValue& item(const PickleValue& value, std::size_t index) const {
    if (index >= value.items.size()) reject();
    return *value.items[index];
  }

  std::string global_name(const PickleValue& value) const {
    constexpr std::size_t kMaxLength = 200;
    if (value.kind != PickleValue::kGlobal) reject();
    return fmt::format("{}.{}", item(value, 0).text.substr(0, kMaxLength), item(value, 1).text.substr(0, kMaxLength));
  }

  [[noreturn]] void refuse(const std::string& name) const {
    fail(ErrorKind::kUnsupported, "{} names {}, which is no part of a plain tensor; nothing in the file was run", path_,
         quote(name));
  }

  std::string function_of(const PickleValue& call) const {
    if (call.kind != PickleValue::kCall) reject();
    return global_name(item(call, 0));
  }

  void require_call(const PickleValue& call, std::string_view function) const {
    if (const std::string name = function_of(call); name != function) refuse(name);
  }

  std::int64_t size_of(const PickleValue& value) const {
    if (value.kind != PickleValue::kInteger || value.number < 0 || value.number > std::int64_t{1} << 40) reject();
    return value.number;
  }

  std::vector<std::int64_t> sizes_of(const PickleValue& tuple) const {
    if (tuple.kind != PickleValue::kSequence || tuple.items.size() > 64) reject();
    std::vector<std::int64_t> sizes(tuple.items.size());
    std::ranges::transform(tuple.items, sizes.begin(), [&](const PickleValue* value) { return size_of(*value); });
    return sizes;
  }

  const StorageType& type_of(const PickleValue& storage) const {
    const std::string name = global_name(item(item(storage, 0), 1));
    const auto* type = std::ranges::find(kStorageTypes, name, &StorageType::name);
    if (type == std::end(kStorageTypes)) refuse(name);
    return *type;
  }

  // The arguments are the storage, the offset in it, the shape and the strides.
  void add(const PickleValue& name, const PickleValue& value) {
    constexpr std::size_t kMaxTensors = 1 << 16;
    const bool is_parameter = function_of(value) == "torch._utils._rebuild_parameter";
    const PickleValue& call = is_parameter ? item(item(value, 1), 0) : value;
    require_call(call, "torch._utils._rebuild_tensor_v2");
    const PickleValue &arguments = item(call, 1), &storage = item(arguments, 0);
    if (name.kind != PickleValue::kString || storage.kind != PickleValue::kPersistent) reject();
    const PickleValue& id = item(storage, 0);
    const std::string_view key = item(id, 2).text;
    if (name.text.size() + key.size() > kMaxNameBytes || views.size() == kMaxTensors) reject();
    // Before PyTorch 0.4, a storage could itself be a view.
    if (id.items.size() > 5 && item(id, 5).kind != PickleValue::kOther) reject();
    const StorageType& type = type_of(storage);
    views.push_back({{.name = std::string(name.text),
                      .shape = sizes_of(item(arguments, 2)),
                      .type = type.encoding,
                      .offset = size_of(item(arguments, 1)) * type.value_bytes,
                      .strides = sizes_of(item(arguments, 3))},
                     std::string(key),
                     type.value_bytes});
  }

  std::string path_;
};

struct TorchContents {
  std::vector<TensorView> views;
  std::map<std::string, ByteRange> storages;
};

std::string not_torch(const File& file) {
  return file.path().string() + " is not a whole PyTorch file; get the file again";
}

// The members are ROOT/data.pkl and ROOT/data/KEY.
TorchContents read_zipped(const File& file) {
  TorchContents contents;
  bool has_pickle = false;
  for (const auto& [path, range] : read_zip_directory(file)) {
    const std::string name = path.substr(path.find('/') + 1);
    if (name.starts_with("data/")) contents.storages[name.substr(5)] = range;
    if (name == "byteorder" && read_part(file, range.offset, 3) == "big") {
      fail(ErrorKind::kUnsupported, "{} is big-endian, which is not supported", file.path().string());
    }
    if (name != "data.pkl" || std::exchange(has_pickle, true)) continue;
    const std::string bytes = read_part(file, range.offset, std::min(range.size, kMaxPickleBytes));
    ByteCursor cursor(bytes, not_torch(file));
    contents.views = StateDictionary(Pickle(cursor), file.path().string()).views;
  }
  if (!has_pickle) throw Error(ErrorKind::kBadFile, not_torch(file));
  return contents;
}

// Five pickles: a magic number, a version, facts of the machine, the dictionary, and the keys of the storages. Each
// storage then follows as its number of values and its bytes.
TorchContents read_unzipped(const File& file) {
  const std::string bytes = read_part(file, 0, kMaxPickleBytes);
  ByteCursor cursor(bytes, not_torch(file));
  for (int i = 0; i < 3; ++i) static_cast<void>(Pickle(cursor));
  StateDictionary dictionary(Pickle{cursor}, file.path().string());
  TorchContents contents{std::move(dictionary.views)};
  auto& value_bytes = dictionary.value_bytes;

  const Pickle keys(cursor);
  std::uint64_t offset = bytes.size() - cursor.rest().size();
  for (const PickleValue* key : keys.root().items) {
    const auto count = ByteCursor(read_part(file, offset, 8), not_torch(file)).number<std::uint64_t>();
    offset += 8;
    if (!value_bytes.contains(key->text) || count > (file.size() - offset) / value_bytes[key->text]) cursor.reject();
    contents.storages[std::string(key->text)] = {offset, count * value_bytes[key->text]};
    offset += count * value_bytes[key->text];
  }
  return contents;
}

}  // namespace

void add_torch_file(TensorStore& store, const Path& path) {
  File file = open_input(path);
  TorchContents contents = read_part(file, 0, 2) == "PK" ? read_zipped(file) : read_unzipped(file);
  std::vector<TensorEntry> entries;
  for (auto& [entry, storage, value_bytes] : contents.views) {
    const auto found = contents.storages.find(storage);
    if (found == contents.storages.end() || entry.strides.size() != entry.shape.size()) {
      throw Error(ErrorKind::kBadFile, not_torch(file));
    }
    // Doubles, because these products may overflow.
    double count = 1, extent = 1;
    for (std::size_t i = 0; i < entry.shape.size(); ++i) {
      count *= static_cast<double>(entry.shape[i]);
      extent += static_cast<double>(entry.shape[i] - 1) * static_cast<double>(entry.strides[i]);
    }
    const auto room = static_cast<double>(found->second.size);
    if (count > 0 && (count * value_bytes > room || entry.offset + extent * value_bytes > room)) {
      fail(ErrorKind::kBadFile, "{} is corrupt: the tensor {} is larger than its storage", path.string(),
           quote(entry.name));
    }
    entry.offset += found->second.offset;
    entry.bytes = static_cast<std::uint64_t>(count) * value_bytes;
    entries.push_back(std::move(entry));
  }
  store.add_views(std::move(file), entries);
}

}  // namespace nopal::source
