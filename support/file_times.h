// The times in a file's status, whose fields Apple names differently.
#pragma once

#include <sys/stat.h>

namespace nopal {

struct FileTimes {
  timespec modified;
  // Any write moves this one too, and no program can set it back.
  timespec changed;
};

inline FileTimes times_of(const struct stat& status) {
#ifdef __APPLE__
  return {status.st_mtimespec, status.st_ctimespec};
#else
  return {status.st_mtim, status.st_ctim};
#endif
}

}  // namespace nopal
