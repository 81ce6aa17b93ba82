#include "hub/catalog.h"

#include "support/json.h"
#include "support/strings.h"

namespace nopal::hub {
namespace {

constexpr std::string_view kCatalog =
#include "catalog.inc"
    ;

}  // namespace

Json catalog() { return parse_json(kCatalog, "the catalog"); }

std::optional<HubId> find_hub_id(std::string_view model) {
  if (model.find('/') != std::string_view::npos) return HubId::parse(model);
  for (const Json& entry : catalog()) {
    const JsonFields fields(entry, "the catalog");
    if (ascii_lower(model) == fields.string("name")) return HubId::parse(fields.string("id"));
  }
  return std::nullopt;
}

std::string draft_model_of(std::string_view id) {
  for (const Json& entry : catalog()) {
    if (entry["id"].get<std::string>() == id) return entry.value("draft_model", "");
  }
  return "";
}

}  // namespace nopal::hub
