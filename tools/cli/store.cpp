// nopal download, list and remove: the models that are kept under NOPAL_HOME.
#include "tools/cli/invocation.h"
#include "tools/cli/table.h"

namespace nopal::cli {
namespace {

void download(Invocation& invocation) {
  invocation.show(invocation.call(nopal_download, {{"model", invocation.text("id")}}),
                  [](const Json& model) { return model["path"].get<std::string>() + "\n"; });
}

void list(Invocation& invocation) {
  invocation.show(invocation.call(nopal_list), [&](const Json& store) {
    Table rows;
    for (const Json& model : store["models"]) {
      rows.push_back({model["name"], format_bytes(model["bytes"]), model["state"]});
    }
    if (rows.empty()) invocation.console.note("There are no models yet; `nopal run owner/repo` fetches one.");
    return format_table(rows);
  });
}

void remove(Invocation& invocation) {
  invocation.show(invocation.call(nopal_remove, invocation.pick({"model"})), [](const Json& model) {
    return fmt::format("Removed {}, and freed {}\n", model["name"].get<std::string>(), format_bytes(model["bytes"]));
  });
}

}  // namespace

Command download_command() {
  return {"download",
          "Fetch a model from the hub, to use later without the network",
          {{"ID", Flag::kText, "", "owner/repo, or owner/repo:file for one GGUF or .cact file"}},
          download};
}

Command list_command() { return {"list", "Show the models that are downloaded or converted", {}, list}; }

Command remove_command() {
  return {"remove",
          "Delete a model's download and conversion",
          {{"MODEL", Flag::kText, "", "A name that `nopal list` shows"}},
          remove};
}

}  // namespace nopal::cli
