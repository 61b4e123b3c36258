/* Preloaded, this makes every kind of file lock fail under $NO_LOCKS, as on a Lustre mount without `flock`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int refuses(int file) {
  char link[64], path[4096] = {0};
  const char *mount = getenv("NO_LOCKS");
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  if (!mount || readlink(link, path, sizeof path - 1) < 0 || strncmp(path, mount, strlen(mount))) return 0;
  errno = ENOSYS;
  return 1;
}

int flock(int file, int operation) {
  return refuses(file) ? -1 : ((int (*)(int, int))dlsym(RTLD_NEXT, "flock"))(file, operation);
}

int fcntl64(int file, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  if ((command == F_GETLK || command == F_SETLK || command == F_SETLKW) && refuses(file)) return -1;
  return ((int (*)(int, int, ...))dlsym(RTLD_NEXT, "fcntl64"))(file, command, argument);
}
