/* Independent multiply-adds on registers: the most arithmetic that a core can do. */

typedef float lanes __attribute__((vector_size(BYTES)));

float multiply_add(long rounds) {
    lanes sums[CHAINS], total = {0};
    for (int i = 0; i < CHAINS; i++) sums[i] = total + (float)(rounds + i);
    while (rounds--)
        _Pragma("GCC unroll 16") for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * 0.5f + 1;
    for (int i = 0; i < CHAINS; i++) total += sums[i];
    float sum = 0;
    for (int l = 0; l < BYTES / 4; l++) sum += total[l];
    return sum;
}
