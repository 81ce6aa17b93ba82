#include "router/cloud/refusal.h"

#include <strings.h>

#include <algorithm>
#include <ctime>
#include <iomanip>
#include <sstream>

#include "support/json.h"

namespace nopal::router {
namespace {

std::istringstream reader_of(const std::string& text) {
  std::istringstream stream(text);
  stream.imbue(std::locale::classic());
  return stream;
}

// `name` ends with its colon.
std::string header(std::string_view headers, std::string_view name) {
  std::istringstream lines = reader_of(std::string(headers));
  for (std::string line; std::getline(lines, line);) {
    if (strncasecmp(line.c_str(), name.data(), name.size()) != 0) continue;
    line.erase(line.find_last_not_of(" \t\r") + 1);
    return line.erase(0, line.find_first_not_of(" \t", name.size()));
  }
  return {};
}

std::optional<double> leading_number(const std::string& text) {
  double number = 0;
  return reader_of(text) >> number && number >= 0 ? std::optional(number) : std::nullopt;
}

std::string text_at(const Json& object, const char* key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

std::optional<double> seconds_to_wait(std::string_view headers, const Json& error) {
  if (const auto milliseconds = leading_number(header(headers, "retry-after-ms:"))) return *milliseconds / 1000;
  const std::string after = header(headers, "retry-after:");
  if (const auto seconds = leading_number(after)) return seconds;
  if (std::tm date{}; !after.empty() && reader_of(after) >> std::get_time(&date, "%a, %d %b %Y %H:%M:%S")) {
    return std::max(0.0, std::difftime(timegm(&date), std::time(nullptr)));
  }
  if (!error.contains("details")) return {};
  for (const Json& detail : error["details"]) {  // Gemini's way
    if (const auto seconds = leading_number(text_at(detail, "retryDelay"))) return seconds;
  }
  return {};
}

// Null if the body holds none. Gemini puts a list around it.
Json find_error(std::string_view body) {
  try {
    Json reply = parse_json(body, "the reply");
    if (reply.is_array() && !reply.empty()) reply = Json(reply[0]);
    return reply.contains("error") ? reply["error"] : reply;
  } catch (const Error&) {
    return {};
  }
}

// OpenAI says so with a 429, though no wait will cure it.
bool is_out_of_money(const Json& error) {
  const std::string code = text_at(error, "code");
  return text_at(error, "type") == "insufficient_quota" || code == "insufficient_quota" ||
         code == "credit_balance_exhausted" || code.ends_with("_spend_limit_exceeded") ||
         code.ends_with("_usage_limit_exceeded");
}

}  // namespace

std::string error_message(const Json& error) {
  return error.is_string() ? error.get<std::string>() : text_at(error, "message");
}

CloudError read_refusal(std::string_view host, int status, std::string_view headers, std::string_view body) {
  if (status >= 300 && status < 400) {
    return CloudError(fmt::format("{} redirects (HTTP {}), which is not followed; correct base_url", host, status));
  }
  // Providers quote part of a wrong key, so their words are left out.
  if (status == 401 || status == 403) {
    return CloudError(fmt::format("{} refuses the API key, or needs one (HTTP {}); check api_key_env", host, status));
  }
  const Json error = find_error(body);
  const std::string advice = header(headers, "x-should-retry:"), words = error_message(error);
  const bool is_busy = status == 408 || status == 409 || status == 429 || status >= 500;
  const bool is_transient = advice.empty() ? is_busy && !is_out_of_money(error) : advice == "true";
  const char* problem = status == 429 ? "is limiting requests" : is_busy ? "is busy or failing" : "refuses the request";
  return CloudError(fmt::format("{} {} (HTTP {}){}{}", host, problem, status, words.empty() ? "" : ": ", words),
                    is_transient, seconds_to_wait(headers, error));
}

}  // namespace nopal::router
