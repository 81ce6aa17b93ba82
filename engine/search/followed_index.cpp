#include "engine/search/followed_index.h"

#include <thread>

#include "support/error.h"

namespace nopal::engine {
namespace {

constexpr std::chrono::milliseconds kIndexPollInterval{2};
// Long enough to read a note that was just saved.
constexpr std::chrono::milliseconds kWaitForSync{250};

// Keeps its warnings for the next request, because the app expects a call's warnings on the call's own thread.
struct BackgroundReporter final : Reporter {
  explicit BackgroundReporter(const std::atomic<bool>& stop) : is_closing(stop) {}

  void progress(std::string_view /*stage*/, double /*done*/, double /*total*/) override {
    if (is_closing) fail(ErrorKind::kCancelled, "cancelled");
  }
  void warn(std::string_view message) override { warnings.emplace_back(message); }

  const std::atomic<bool>& is_closing;
  std::vector<std::string> warnings;
};

}  // namespace

IndexLock::IndexLock(Index& index, Reporter& reporter) : index_(index) {
  while (index_.busy.exchange(true)) {
    reporter.progress("waiting for the index", 0, 1);
    std::this_thread::sleep_for(kIndexPollInterval);
  }
}

FollowedIndex::FollowedIndex(const std::shared_ptr<Model>& model, const Path& path, const Path& file,
                             const std::string& encoding, Reporter& reporter)
    : open_writer_([=, root = std::filesystem::absolute(path)](Reporter& own) {
        return std::make_unique<Index>(model, root, file, encoding, own);
      }),
      reader_(model, path, file, encoding, reporter) {}

FollowedIndex::Warnings FollowedIndex::sync() {
  BackgroundReporter reporter(is_closing_);
  try {
    if (!writer_) writer_ = open_writer_(reporter);
    writer_->sync(reporter);
  } catch (const Error& error) {
    reporter.warn(fmt::format("the index could not be brought up to date: {}", error.what()));
  }
  return std::move(reporter.warnings);
}

// A sync that began before this request may have missed the newest change, so it is followed by another.
bool FollowedIndex::sync_in_background(Reporter& reporter) {
  for (const Clock::time_point arrival = Clock::now();; std::this_thread::sleep_for(kIndexPollInterval)) {
    std::unique_lock lock(mutex_);
    if (syncing_.valid() && syncing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
      const Warnings warnings = syncing_.get();
      lock.unlock();  // a warning calls the app, which may be slow or may use this index
      for (const std::string& warning : warnings) reporter.warn(warning);
      lock.lock();
    }
    if (syncing_.valid()) {
      if (Clock::now() > std::min(started_, arrival) + kWaitForSync) return false;
    } else if (started_ >= arrival) {
      return true;
    } else {
      started_ = Clock::now();
      syncing_ = std::async(std::launch::async, &FollowedIndex::sync, this);
    }
  }
}

}  // namespace nopal::engine
