// usage: old_kernel LIBRARY MAJOR.MINOR CMD...
// Runs CMD as if on that release of Linux, by making what came later fail as it did then. LIBRARY
// is this file, built with -DLIBRARY. Preloaded, it deceives CMD alone, and names each thing that
// it denies in the file `denied`. A seccomp filter takes newer system calls from descendants too.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

static int major, minor;

static int before(int then_major, int then_minor) {
  return major < then_major || (major == then_major && minor < then_minor);
}

static void read_release(const char* text) {
  char* dot = NULL;
  major = (int)strtol(text, &dot, 10);
  minor = (int)strtol(dot + 1, NULL, 10);
}

#ifdef LIBRARY
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define TAKE_REST(last, words, count)                            \
  long words[count];                                             \
  va_list rest;                                                  \
  va_start(rest, last);                                          \
  for (int i = 0; i < count; i++) words[i] = va_arg(rest, long); \
  va_end(rest)

enum { kCgroup2Magic = 0x63677270, kTracefsMagic = 0x74726163, kGetRseqConfiguration = 0x420f };

__attribute__((constructor)) static void begin(void) {
  read_release(getenv("OLD_KERNEL") ?: "99.0");
  unsetenv("LD_PRELOAD");
}

static int deny(const char* feature, int error) {
  const int log = openat(AT_FDCWD, "denied", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  dprintf(log, "%s\n", feature);
  close(log);
  errno = error;
  return -1;
}

static int is_on(int fd, long magic) {
  struct statfs about;
  return fstatfs(fd, &about) == 0 && about.f_type == magic;
}

// Whatever is not known to be old counts as new, so that a new use cannot go unnoticed.
static const char* newer_part_of(const struct perf_event_attr* attr) {
  struct perf_event_attr rest = *attr;
  if (before(5, 12) && rest.build_id) return "build_id";
  if (before(5, 13) && (rest.remove_on_exec || rest.inherit_thread)) return "remove_on_exec";
  if (before(6, 0) && rest.read_format >> 4) return "PERF_FORMAT_LOST";
  if (before(6, 12) && rest.inherit && rest.sample_type & PERF_SAMPLE_READ) return "inherited read";
  rest.build_id = rest.remove_on_exec = rest.inherit_thread = 0;
  uint64_t flags = 0;
  memcpy(&flags, &rest.read_format + 1, sizeof flags);
  const int last_flag_of_4_4 = 26;  // context_switch
  int is_unknown =
      flags >> last_flag_of_4_4 > 1 || rest.sample_type > 2 * PERF_SAMPLE_REGS_INTR - 1;
  for (size_t i = offsetof(struct perf_event_attr, sample_max_stack); i < sizeof rest; i++) {
    is_unknown |= ((const char*)&rest)[i];
  }
  return is_unknown ? "unknown attribute" : NULL;
}

long syscall(long number, ...) {
  TAKE_REST(number, a, 6);
  if (number == SYS_perf_event_open) {
    const char* part = newer_part_of((const struct perf_event_attr*)a[0]);
    if (part) return deny(part, EINVAL);
    if (before(4, 11) && a[4] & PERF_FLAG_PID_CGROUP && is_on((int)a[1], kCgroup2Magic)) {
      return deny("cgroup2", ENOENT);
    }
  }
  return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

int ioctl(int fd, unsigned long request, ...) {
  TAKE_REST(request, a, 1);
  if (before(6, 11) && _IOC_TYPE(request) == 'f' && _IOC_NR(request) == 17) {
    return deny("PROCMAP_QUERY", ENOTTY);
  }
  if (_IOC_TYPE(request) == '$' && _IOC_NR(request) > _IOC_NR(PERF_EVENT_IOC_SET_BPF)) {
    return deny("unknown ioctl", ENOTTY);
  }
  return REAL(ioctl)(fd, request, a[0]);
}

long ptrace(enum __ptrace_request request, ...) {
  TAKE_REST(request, a, 3);
  if ((int)request == kGetRseqConfiguration) {
    if (before(5, 13)) return deny("PTRACE_GET_RSEQ_CONFIGURATION", EIO);
  } else if (request > PTRACE_SECCOMP_GET_FILTER) {
    return deny("unknown request", EIO);
  }
  return REAL(ptrace)(request, a[0], a[1], a[2]);
}

int waitid(idtype_t type, id_t id, siginfo_t* info, int options) {
  if (before(4, 7) && options & (__WALL | __WNOTHREAD)) return deny("__WALL", EINVAL);
  return REAL(waitid)(type, id, info, options);
}

unsigned long getauxval(unsigned long type) {
#ifdef __x86_64__
  if (before(5, 9) && type == AT_HWCAP2) return deny("FSGSBASE", 0), 0;
#endif
  return REAL(getauxval)(type);
}

int uname(struct utsname* system) {
  const int result = REAL(uname)(system);
  snprintf(system->release, sizeof system->release, "%d.%d.0", major, minor);
  return result;
}

ssize_t write(int fd, const void* bytes, size_t size) {
  if (before(4, 12) && is_on(fd, kTracefsMagic)) {
    const char* text = bytes;
    if (before(4, 8) && memmem(bytes, size, "$comm", 5)) return deny("$comm", EINVAL);
    if (before(4, 9) && memmem(bytes, size, ":x", 2)) return deny("hex type", EINVAL);
    if (text[0] == 'r' && text[1] != ':') return deny("maxactive", EINVAL);
  }
  return REAL(write)(fd, bytes, size);
}

static int file_holding(const char* text) {
  const int fd = memfd_create("old_kernel", MFD_CLOEXEC);
  return pwrite(fd, text, strlen(text), 0) < 0 ? -1 : fd;
}

// A copy of the file, in which `word` cannot be found.
static int open_without(const char* path, const char* word) {
  char text[32768] = {0};
  const int fd = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return -1;
  const ssize_t size = read(fd, text, sizeof text - 1);
  close(fd);
  for (char* found; (found = strstr(text, word));) memset(found, '-', strlen(word));
  return size < 0 ? -1 : file_holding(text);
}

int open(const char* path, int flags, ...) {
  TAKE_REST(flags, a, 1);
  const char* name = strncmp(path, "/proc/", 6) == 0 ? basename(path) : "";
  if (before(4, 8) && !strcmp(name, "perf_event_max_stack")) return deny(name, ENOENT);
  if (before(4, 12) && !strcmp(name, "README")) return open_without(path, "[maxactive]");
  if (before(5, 2) && !strcmp(name, "error_log")) return deny(name, ENOENT);
  if (before(5, 6) && !strcmp(name, "timens_offsets")) return deny(name, ENOENT);
  if (before(5, 8) && !strcmp(name, "cap_last_cap")) return file_holding("37\n");
  // The filter that stands in for a kernel before 5.1 must not show.
  if (before(5, 1) && !strcmp(name, "status")) return open_without(path, "Seccomp");
  if (before(5, 9) && !strcmp(name, "status")) return open_without(path, "Seccomp_filters");
  return REAL(open)(path, flags, a[0]);
}
#else
static int filter_system_calls(void) {
  const unsigned last_call = before(4, 11) ? SYS_mlock2 : before(4, 18) ? SYS_statx : SYS_rseq;
  const unsigned first_new_advice = before(4, 14) ? MADV_WIPEONFORK : MADV_COLD;
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, last_call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first_new_advice, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog program = {sizeof code / sizeof *code, code};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  read_release(argv[2]);
  // Linux 5.1 brought the first system calls after rseq.
  if (before(5, 1) && filter_system_calls()) return perror("seccomp"), 1;
  setenv("LD_PRELOAD", argv[1], 1);
  setenv("OLD_KERNEL", argv[2], 1);
  execvp(argv[3], argv + 3);
  return perror(argv[3]), 127;
}
#endif
