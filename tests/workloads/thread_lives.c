// Threads in great numbers, and with odd ends. argv[1] is one of:
//   brief    4000 detached threads, each of which makes calls until its last key destructor
//   crowd    400 threads are alive at once, twice over
//   cancel   threads are cancelled at any instruction of a loop of calls
//   orphans  the main thread exits first
//   parked   the process exits while 50 threads are blocked inside calls
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "counted.h"

enum { CROWD = 400 };
static pthread_attr_t attributes;
static pthread_barrier_t all_alive;
static pthread_key_t key;
static sem_t progress;

COUNTED_LEAF(life_work)

KEEP void life_spin(void) { __asm__ volatile("nop; nop; nop; nop; nop"); }

COUNTED(void, life_cleanup)(void* unused) {
  COUNT(life_cleanup);
  life_work();
  sem_post(&progress);
}

COUNTED(void*, life_brief)(void* unused) {
  COUNT(life_brief);
  pthread_setspecific(key, &key);
  for (int i = 0; i < 5; i++) life_work();
  return unused;
}

COUNTED(void*, life_in_crowd)(void* unused) {
  COUNT(life_in_crowd);
  pthread_barrier_wait(&all_alive);
  for (int i = 0; i < 300; i++) life_work();
  pthread_barrier_wait(&all_alive);
  return unused;
}

COUNTED(void*, life_cancelled)(void* unused) {
  COUNT(life_cancelled);
  pthread_cleanup_push(life_cleanup, 0);
  sem_post(&progress);
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, 0);  // NOLINT(bugprone-*)
  for (int i = 0; i < 20000; i++) life_spin();
  for (;;) pause();
  pthread_cleanup_pop(0);
  return unused;
}

COUNTED(void*, life_orphan)(void* main_thread) {
  COUNT(life_orphan);
  REQUIRE(pthread_join((pthread_t)main_thread, 0) == 0);
  for (int i = 0; i < 200000; i++) life_work();
  return 0;
}

COUNTED(void*, life_parked)(void* unused) {
  COUNT(life_parked);
  for (int i = 0; i < 100; i++) life_work();
  sem_post(&progress);
  for (;;) pause();
  return unused;
}

static pthread_t start(void* (*body)(void*)) {
  pthread_t id;
  REQUIRE(pthread_create(&id, &attributes, body, (void*)pthread_self()) == 0);
  return id;
}

static void start_and_await(void* (*body)(void*), int count) {
  for (int i = 0; i < count; i++) pthread_detach(start(body));
  for (int i = 0; i < count; i++) sem_wait(&progress);
}

static void gather_crowd(void) {
  pthread_t ids[CROWD];
  for (int i = 0; i < CROWD; i++) ids[i] = start(life_in_crowd);
  for (int i = 0; i < CROWD; i++) pthread_join(ids[i], 0);
}

static void cancel_one(void) {
  const pthread_t id = start(life_cancelled);
  void* result;
  sem_wait(&progress);
  pthread_cancel(id);
  REQUIRE(pthread_join(id, &result) == 0 && result == PTHREAD_CANCELED);
  REQUIRE(sem_trywait(&progress) == 0);
}

static void state_all(void) {
  STATE(life_work);
  STATE(life_cleanup);
  STATE(life_brief);
  STATE(life_in_crowd);
  STATE(life_cancelled);
  STATE(life_orphan);
  STATE(life_parked);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const char* mode = argv[1];
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 17);
  pthread_barrier_init(&all_alive, 0, CROWD);
  pthread_key_create(&key, life_cleanup);
  sem_init(&progress, 0, 0);
  atexit(state_all);
  for (int i = 0; i < 200 && !strcmp(mode, "brief"); i++) start_and_await(life_brief, 20);
  for (int i = 0; i < 2 && !strcmp(mode, "crowd"); i++) gather_crowd();
  for (int i = 0; i < 200 && !strcmp(mode, "cancel"); i++) cancel_one();
  if (!strcmp(mode, "parked")) start_and_await(life_parked, 50);
  if (!strcmp(mode, "orphans")) {
    start(life_orphan);
    pthread_exit(0);
  }
  return 0;
}
