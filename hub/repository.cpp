#include "hub/repository.h"

#include <algorithm>

#include "hub/folders.h"
#include "hub/hf_cache.h"
#include "support/json.h"
#include "support/percent_encoding.h"

namespace nopal::hub {
namespace {

constexpr std::string_view kReply = "the hub's reply";

constexpr int kMaxRetries = 3;
// The hub counts requests in windows of five minutes.
constexpr double kFirstRetrySeconds = 0.25, kMaxRetrySeconds = 301;

// Only the query of the link is used: a mirror's links lead to the hub that it mirrors.
std::string next_page_query(std::string_view link) {
  const std::size_t relation = link.find("rel=\"next\"");
  if (relation == std::string_view::npos) return {};
  link = link.substr(0, link.rfind('>', relation));
  link.remove_prefix(link.rfind('<') + 1);
  return std::string(link.substr(std::min(link.find('?'), link.size())));
}

RemoteFile read_remote_file(const JsonFields& entry) {
  RemoteFile file{.path = entry.string("path"),
                  .size = static_cast<std::uint64_t>(entry.integer("size", 0, INT64_MAX))};
  const Json* lfs = entry.find("lfs");
  file.in_lfs = lfs != nullptr;
  file.hash =
      file.in_lfs ? JsonFields(*lfs, std::string(kReply), ErrorKind::kNetwork).string("oid") : entry.string("oid");
  return file;
}

}  // namespace

Repository::Repository(const HubId& id, Reporter& reporter)
    : repo_(id.repo),
      name_(id.repo_at_revision()),
      reporter_(reporter),
      settings_(Settings::from_environment()),
      http_(settings_.endpoint, settings_.token, settings_.stall_limit) {
  const HfCache cache(settings_.cache, repo_);
  const std::string revision = id.revision.empty() ? "main" : id.revision;
  if (settings_.offline) {
    files_ = cache.list(revision);
    if (!files_.empty()) return;
    fail(ErrorKind::kNetwork, "{} is not on this machine, and HF_HUB_OFFLINE forbids downloads; unset it", name_);
  }
  list_revision(percent_encoded(revision, false));
  for (auto& [path, file] : files_) file.cached = cache.find(file, revision_);
}

void Repository::list_revision(const std::string& revision) {
  Response response;
  const std::string suffix = revision == "main" ? "" : "/revision/" + revision;
  const Json model = ask(fmt::format("{}/api/models/{}{}", settings_.endpoint, repo_, suffix), response);
  const JsonFields fields(model, std::string(kReply), ErrorKind::kNetwork);
  revision_ = fields.string("sha");
  if (revision_.empty() || revision_.find_first_not_of("0123456789abcdef") != std::string::npos) {
    fields.reject("sha", "a commit's hash");
  }
  try {
    list_files();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    // Some mirrors list only a branch. Should it move meanwhile, the files' hashes tell.
    revision_ = revision;
    files_.clear();
    list_files();
  }
}

void Repository::list_files() {
  constexpr int kMaxPages = 200;
  std::string query = "?recursive=true";
  for (int pages = 0; !query.empty(); ++pages) {
    if (pages == kMaxPages) fail(ErrorKind::kNetwork, "the list of {}'s files is over {} pages long", name_, kMaxPages);
    Response response;
    const Json page =
        ask(fmt::format("{}/api/models/{}/tree/{}{}", settings_.endpoint, repo_, revision_, query), response);
    if (!page.is_array()) fail(ErrorKind::kNetwork, "{} is not a list of files; check HF_ENDPOINT", kReply);
    for (const Json& item : page) {
      const JsonFields entry(item, std::string(kReply), ErrorKind::kNetwork);
      if (entry.string("type") != "file") continue;
      const RemoteFile file = read_remote_file(entry);
      if (is_safe_path(file.path)) files_[file.path] = file;
    }
    query = next_page_query(header_value(response.headers, "Link"));
  }
}

Json Repository::ask(const std::string& url, Response& response) {
  constexpr std::size_t kMaxBytes = 32 << 20;
  std::string body;
  const auto receive = [&](std::uint64_t, std::span<const std::byte> bytes) {
    body.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (body.size() > kMaxBytes) fail(ErrorKind::kNetwork, "{} is larger than {} MiB", kReply, kMaxBytes >> 20);
  };
  const Request request{.url = url, .receive = receive, .tick = [&] { reporter_.progress(kLookingUp, 0, 1); }};
  for (Backoff backoff(kMaxRetries, kFirstRetrySeconds);; body.clear()) {
    try {
      response = http_.get(request);
      if (!response.ok()) fail_refused(response, name_);
      return parse_json(body, fmt::format("the reply of {}", response.host), ErrorKind::kNetwork);
    } catch (const HttpError& error) {
      if (!backoff.should_retry(error, kMaxRetrySeconds)) throw;
      wait_to_retry(backoff, error, request.tick);
    }
  }
}

void Repository::wait_to_retry(const Backoff& backoff, const HttpError& error, const std::function<void()>& tick) {
  if (error.seconds_to_wait >= 1)
    reporter_.warn(fmt::format("the hub asks to wait for {:.0f} s", *error.seconds_to_wait));
  backoff.wait(tick);
}

void Repository::fetch(const RemoteFile& file, const Path& path, const std::function<void(std::uint64_t)>& progress) {
  if (!file.cached.empty() && (settings_.offline || has_hash(file.cached, file, progress))) {
    delete_tree(path);
    return link_or_copy(file.cached, path);
  }
  // An earlier attempt may have left a link to the cache, which must never be written to.
  if (std::error_code ignored; std::filesystem::hard_link_count(path, ignored) > 1) delete_tree(path);
  PartialFile partial(file, path, [&] { progress(0); });
  // A second try, from the start, since the bytes that were kept may be damaged or from another commit.
  for (int tries = 0; tries < 2; ++tries) {
    fetch_rest(file, partial, [&] { progress(partial.size()); });
    if (partial.finish()) return;
  }
  fail(ErrorKind::kNetwork, "{} of {} arrived with the wrong hash twice; check any proxy or mirror, and try again",
       file.path, name_);
}

void Repository::fetch_rest(const RemoteFile& file, PartialFile& partial, const std::function<void()>& tick) {
  const std::string what = fmt::format("{} of {}", file.path, name_);
  const std::string url =
      fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, repo_, revision_, percent_encoded(file.path));
  const auto receive = [&](std::uint64_t position, std::span<const std::byte> bytes) {
    if (position != partial.size()) partial.restart();
    if (bytes.size() > file.size - position) {
      partial.restart();
      fail(ErrorKind::kNetwork, "{} is longer than the {} bytes listed; check any proxy or mirror", what, file.size);
    }
    partial.append(bytes);
  };
  std::uint64_t furthest = 0;
  for (Backoff backoff(kMaxRetries, kFirstRetrySeconds); partial.size() < file.size;) {
    try {
      const Response response = http_.get({url, partial.size(), receive, tick});
      if (!response.ok()) fail_refused(response, what);
      if (partial.size() < file.size) throw HttpError(fmt::format("{} ended early; try again", what), true);
    } catch (const HttpError& error) {
      // A download that still makes progress gets fresh retries.
      if (partial.size() > furthest) backoff.reset();
      furthest = std::max(furthest, partial.size());
      if (!backoff.should_retry(error, kMaxRetrySeconds)) throw;
      wait_to_retry(backoff, error, tick);
    }
  }
}

void Repository::fail_refused(const Response& response, std::string_view what) const {
  const auto refuse = [&](ErrorKind kind, std::string_view advice) {
    return Error(kind,
                 fmt::format("cannot get {} from {} (HTTP {}): {}", what, response.host, response.status, advice));
  };
  if (!response.from_hub) throw refuse(ErrorKind::kNetwork, "try again, and check that the network allows that host");
  switch (response.status) {
    case 401:
      // The hub does not tell strangers whether a repository is private or absent.
      throw refuse(
          ErrorKind::kNetwork,
          settings_.token.empty()
              ? "check the name; if the model is private or gated, run `hf auth login` or set HF_TOKEN"
              : "check the name, and that HF_TOKEN or `hf auth login` gave a valid token of an account with access");
    case 403:
      throw refuse(ErrorKind::kNetwork,
                   "accept the model's terms on its page, and set HF_TOKEN to a token that may read it");
    case 404: throw refuse(ErrorKind::kNotFound, "check the name; if the model is private, set HF_TOKEN");
    default: throw refuse(ErrorKind::kNetwork, "check HF_ENDPOINT and any proxy");
  }
}

}  // namespace nopal::hub
