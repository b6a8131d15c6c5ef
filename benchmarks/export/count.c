/* Counts an exported guard's instructions and stack on an emulated Cortex-M7, whose clock follows its instructions. */
#include <stdio.h>

#include "selfright.h"
#include "vectors.h"

#define SYSTICK ((volatile uint32_t *)0xE000E010) /* control, reload and value; it counts down in 24 bits */
#define CALL_US 2500u
#define CALLS_EACH_ROW (100000u / ROWS_EACH_TICK / CALL_US)
#define CALLS (sizeof given / sizeof given[0] * CALLS_EACH_ROW)
#define PAINT 0xA5A5A5A5u
#define PAINTED_WORDS 4096

static selfright_guard guard;
static selfright_readings readings;

static uint32_t since(uint32_t before) { return (before - SYSTICK[2]) & 0xFFFFFF; }

int main(void)
{
    SYSTICK[1] = 0xFFFFFF;
    SYSTICK[0] = 5;
    uint32_t turns = 1000000, before = SYSTICK[2];
    __asm__ volatile("1: subs %0, #1\nbne 1b" : "+r"(turns) : : "cc");
    const double instructions_each = 2e6 / since(before);

    volatile uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (int word = 1; word <= PAINTED_WORDS; word++) top[-word] = PAINT;

    uint32_t total = 0, longest = 0;
    selfright_init(&guard);
    for (unsigned call = 0; call < CALLS; call++) {
        readings = given[call / CALLS_EACH_ROW];
        readings.time_us = call * CALL_US;
        if (call % CALLS_EACH_ROW) readings.compass_new[0] = readings.baro_new[0] = readings.gps_new[0] = false;
        before = SYSTICK[2];
        selfright_step(&guard, &readings);
        const uint32_t taken = since(before);
        total += taken;
        if (taken > longest) longest = taken;
    }
    int words = PAINTED_WORDS;
    while (top[-words] == PAINT) words--;
    printf("%.0f %.0f %d\n", total * instructions_each / (CALLS * CALL_US / 1e6), longest * instructions_each, 4 * words);
    return 0;
}
