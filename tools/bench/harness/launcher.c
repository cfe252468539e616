// launcher REPORT CPUS PROGRAM [ARGUMENT]...
// Runs a program on the listed CPUs, and writes its own time and peak memory, without the sandbox's, as JSON.
// With WAVESMITH_COUNT set, also the performance counters that the system permits.
#define _GNU_SOURCE
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static struct {
    const char* name;
    unsigned type, config;
    int file;
} counters[] = {
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, -1},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, -1},
    {"cache_references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, -1},
    {"cache_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, -1},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, -1},
    {"branch_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, -1},
    {"page_faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, -1},
};
enum { counter_count = sizeof counters / sizeof *counters };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void pin(char* list) {
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    for (char* cpu = strtok(list, ","); cpu; cpu = strtok(NULL, ",")) CPU_SET(atoi(cpu), &allowed);
    if (sched_setaffinity(0, sizeof allowed, &allowed)) {
        perror("None of cpus is usable");
        exit(126);
    }
}

// The child inherits them, and they start when it becomes the program.
static void open_counters(void) {
    for (int index = 0; index < counter_count; index++) {
        struct perf_event_attr event = {.size = sizeof event, .type = counters[index].type};
        event.config = counters[index].config;
        event.disabled = event.inherit = event.enable_on_exec = event.exclude_kernel = event.exclude_hv = 1;
        event.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        counters[index].file = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    }
}

int main(int count, char** words) {
    if (count < 4) return 126;
    if (*words[2]) pin(words[2]);
    if (getenv("WAVESMITH_COUNT")) open_counters();
    double started = now();
    pid_t child = fork();
    if (!child) {
        execv(words[3], words + 3);
        perror(words[3]);
        _exit(127);
    }
    int status;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) < 0) return 126;
    double seconds = now() - started;

    FILE* report = fopen(words[1], "w");
    if (!report) return 126;
    fprintf(report, "{\"seconds\": %.9f, \"peak_memory_bytes\": %ld", seconds, usage.ru_maxrss * 1024);
    for (int index = 0; index < counter_count; index++) {
        unsigned long long read_back[3];  // The count, and the times enabled and running: counters take turns.
        if (read(counters[index].file, read_back, sizeof read_back) == sizeof read_back && read_back[2])
            fprintf(report, ", \"%s\": %.0f", counters[index].name, (double)read_back[0] * read_back[1] / read_back[2]);
    }
    fputs("}\n", report);
    fclose(report);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
