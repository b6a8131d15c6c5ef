/* Steps an exported guard at 400 Hz up to each struct of readings on standard input, and answers with its command. */
#include <stdio.h>

#include "selfright.h"

#define CALL_US 2500u

static selfright_guard guard;

int main(void)
{
    selfright_readings held, next;
    selfright_init(&guard);
    selfright_clear(&held);
    selfright_step(&guard, &held);
    while (fread(&next, sizeof next, 1, stdin) == 1) {
        for (int i = 0; i < 3; i++)
            held.gyro_new[i] = held.accel_new[i] = held.compass_new[i] = held.baro_new[i] = held.gps_new[i] = false;
        while ((held.time_us += CALL_US) < next.time_us) selfright_step(&guard, &held);
        held = next;
        fwrite(selfright_step(&guard, &held), sizeof(selfright_command), 1, stdout);
        fflush(stdout);
    }
    return 0;
}
