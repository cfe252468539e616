#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef N
#define N 1500
#endif

int main(void) {
    clock_t started = clock();
    volatile int* grid = malloc(sizeof(int) * N * N);
    long sum = 0;
    for (int i = 0; i < N * N; i++) grid[i] = i % 7;
    for (int repeat = 0; repeat < PASSES; repeat++) {
        sum = 0;
        for (int i = 0; i < N * N; i++) sum += grid[i];
    }
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    printf("sum %ld on %d cpus, took %ld us\n", sum, CPU_COUNT(&allowed), (long)(clock() - started));
}
