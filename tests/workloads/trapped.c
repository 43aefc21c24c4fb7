// Prints "visit ADDRESS", then obeys one letter after another from its input, and prints "done"
// after each:
//   v  calls visit(1, "text"), then with "", a wild pointer and "last", numbered on to 4
//   t  4 threads call visit 250 times each
//   f  8 children on one CPU take turns, and call visit 10, 20, ... 80 times: 360 in all
//   g  the same, from a child
//   m  calls visit 20,000 times
//   l  calls visit with 3,000 and then 9,000 letters, and the address of "short" as its number
//   x  execs itself, at the same addresses
//   p  two threads hand a byte to and fro 100 times
//   s  calls getpgid(1000), getpgid(1001), ... 100 times in all
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long sum;

__attribute__((noipa)) void visit(long number, const char* text) { sum += number + (text != NULL); }

__attribute__((noipa)) static void visit_each(void) {
  visit(1, "text");
  visit(2, "");
  visit(3, (const char*)16);
  visit(4, "last");
  sum++;
}

static void* visit_often(void* times) {
  for (long i = 0; i < (long)times; i++) visit(i, "often");
  return NULL;
}

static void visit_at_length(void) {
  static char text[9001];
  memset(text, 'a', sizeof text - 1);
  visit((long)"short", text + 6000);
  visit((long)"short", text);
}

static void run_threads(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, visit_often, (void*)250);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

static void run_children(void) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(sched_getcpu(), &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
  for (int child = 1; child <= 8; child++) {
    if (fork() != 0) continue;
    for (int i = 0; i < child * 10; i++) {
      visit(i, "child");
      sched_yield();
    }
    _exit(0);
  }
  while (wait(NULL) > 0) continue;
}

static void run_grandchildren(void) {
  if (fork() == 0) {
    run_children();
    _exit(0);
  }
  wait(NULL);
}

static int there[2], back[2];

static void* answer(void* unused) {
  for (char byte = 0; read(there[0], &byte, 1) == 1;) sum += write(back[1], &byte, 1);
  return unused;
}

static void play(void) {
  if (pipe(there) != 0 || pipe(back) != 0) exit(1);
  pthread_t other;
  pthread_create(&other, NULL, answer, NULL);
  for (char byte = 0; byte < 100; byte++) {
    usleep(1000);  // so that the other is asleep
    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) exit(1);
  }
  close(there[1]);
  pthread_join(other, NULL);
}

__attribute__((noipa)) static void ask_groups(void) {
  for (int i = 0; i < 100; i++) sum += getpgid(1000 + i);
}

int main(int argc, char** argv) {
  if (argc == 1) {
    personality(ADDR_NO_RANDOMIZE);
    execl(argv[0], argv[0], "again", NULL);
  }
  dprintf(1, "visit %lx\n", (unsigned long)visit);
  for (char letter = 0; read(0, &letter, 1) == 1;) {
    if (letter == 'v') visit_each();
    if (letter == 't') run_threads();
    if (letter == 'f') run_children();
    if (letter == 'g') run_grandchildren();
    if (letter == 'm') visit_often((void*)20000);
    if (letter == 'l') visit_at_length();
    if (letter == 'x') execv(argv[0], argv);
    if (letter == 'p') play();
    if (letter == 's') ask_groups();
    dprintf(1, "done %c\n", letter);
  }
  return 0;
}
