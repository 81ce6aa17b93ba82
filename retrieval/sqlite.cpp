#include "retrieval/sqlite.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <new>

#include "support/error.h"
#include "support/percent_encoding.h"
#include "support/system_library.h"

namespace nopal::retrieval {
namespace {

constexpr int kBusyMilliseconds = 30'000;

struct Sqlite {
  SystemLibrary library{"SQLite", {"libsqlite3.so.0", "libsqlite3.so", "libsqlite3.dylib"}};
  NOPAL_IMPORT(library, sqlite3_bind_blob64);
  NOPAL_IMPORT(library, sqlite3_bind_int64);
  NOPAL_IMPORT(library, sqlite3_bind_text64);
  NOPAL_IMPORT(library, sqlite3_busy_timeout);
  NOPAL_IMPORT(library, sqlite3_changes);
  NOPAL_IMPORT(library, sqlite3_close_v2);
  NOPAL_IMPORT(library, sqlite3_column_blob);
  NOPAL_IMPORT(library, sqlite3_column_bytes);
  NOPAL_IMPORT(library, sqlite3_column_double);
  NOPAL_IMPORT(library, sqlite3_column_int64);
  NOPAL_IMPORT(library, sqlite3_errmsg);
  NOPAL_IMPORT(library, sqlite3_exec);
  NOPAL_IMPORT(library, sqlite3_finalize);
  NOPAL_IMPORT(library, sqlite3_last_insert_rowid);
  NOPAL_IMPORT(library, sqlite3_open_v2);
  NOPAL_IMPORT(library, sqlite3_prepare_v2);
  NOPAL_IMPORT(library, sqlite3_reset);
  NOPAL_IMPORT(library, sqlite3_step);
};

const Sqlite& api() {
  static const Sqlite kSqlite;
  return kSqlite;
}

// A null pointer would bind NULL.
const char* start_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

void create_if_missing(const Path& path, std::filesystem::perms mode) {
  // Closing a descriptor of a file that exists would drop the locks that SQLite holds on it.
  if (path_exists(path)) return;
  const int descriptor = open(path.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, static_cast<mode_t>(mode));
  if (descriptor >= 0) close(descriptor);  // whoever opens the file next reports a failure
}

Rows::~Rows() { api().sqlite3_reset(statement_); }

bool Rows::next() {
  const int status = api().sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_.check(status);
  return status == SQLITE_ROW;
}

std::int64_t Rows::integer(int column) const { return api().sqlite3_column_int64(statement_, column); }

double Rows::real(int column) const { return api().sqlite3_column_double(statement_, column); }

std::string_view Rows::bytes(int column) const {
  const auto* start = static_cast<const char*>(api().sqlite3_column_blob(statement_, column));
  return {start, static_cast<std::size_t>(api().sqlite3_column_bytes(statement_, column))};
}

void Rows::bind(int place, std::int64_t value) { database_.check(api().sqlite3_bind_int64(statement_, place, value)); }

void Rows::bind(int place, std::string_view text) {
  database_.check(
      api().sqlite3_bind_text64(statement_, place, start_of(text), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Rows::bind(int place, Blob blob) {
  database_.check(
      api().sqlite3_bind_blob64(statement_, place, start_of(blob.bytes), blob.bytes.size(), SQLITE_TRANSIENT));
}

Database::Database(Path path) : path_(std::move(path)) {
  // SQLite gives its journals the mode of this file.
  create_if_missing(path_, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  sqlite3* connection = nullptr;
  // Made absolute, a name cannot be taken for ":memory:" or a URI.
  std::string name = std::filesystem::absolute(path_).string();
  // Even a reader makes files beside the database, unless it is told that nothing can change it.
  if (access(Path(name).parent_path().c_str(), W_OK) != 0 && path_exists(name) && !path_exists(name + "-wal")) {
    name = fmt::format("file:{}?immutable=1", percent_encoded(name));
  }
  const int status = api().sqlite3_open_v2(
      name.c_str(), &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI,
      nullptr);
  connection_.reset(connection);
  check(status);
  api().sqlite3_busy_timeout(connection, kBusyMilliseconds);
  // A phone has none of the folders in which SQLite looks for room for its temporary files.
  execute("PRAGMA temp_store = MEMORY");
}

void Database::execute(const std::string& sql) {
  check(api().sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

bool Database::erase_free_space() {
  // PRAGMA secure_delete alone misses the copies that stay behind when rows move between pages.
  execute("VACUUM");
  return number("PRAGMA wal_checkpoint(TRUNCATE)") == 0;
}

std::int64_t Database::last_id() const { return api().sqlite3_last_insert_rowid(connection_.get()); }

sqlite3_stmt* Database::prepared(const char* sql) {
  auto& kept = statements_[sql];
  if (!kept) {
    sqlite3_stmt* statement = nullptr;
    check(api().sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr));
    kept.reset(statement);
  }
  return kept.get();
}

bool Database::has_changed_rows() const { return api().sqlite3_changes(connection_.get()) > 0; }

void Database::check(int status) const {
  if (status == SQLITE_OK) return;
  if (status == SQLITE_NOMEM) throw std::bad_alloc();
  const char* reason = api().sqlite3_errmsg(connection_.get());
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB) {
    fail(ErrorKind::kBadFile, "{} is damaged, or is no index ({}); delete it to start again", path_.string(), reason);
  }
  const bool may_be_full = status == SQLITE_FULL || status == SQLITE_IOERR;
  fail(ErrorKind::kIo, "cannot use the index {}: {}; {}", path_.string(), reason,
       may_be_full ? "free some space and try again" : "check that it and its folder can be written");
}

void Database::Closer::operator()(sqlite3* connection) const { api().sqlite3_close_v2(connection); }

void Database::Closer::operator()(sqlite3_stmt* statement) const { api().sqlite3_finalize(statement); }

Transaction::~Transaction() { api().sqlite3_exec(database_.connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

}  // namespace nopal::retrieval
