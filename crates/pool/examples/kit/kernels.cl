#define EACH_WORD(i) for (uint i = get_global_id(0); i < words; i += get_global_size(0))

kernel void fill(global uint *a, global uint *b, uint words, uint value) {
    EACH_WORD(i) a[i] = value + i;
}

kernel void check(global uint *a, global uint *b, uint words, uint value) {
    uint seen = 0;
    EACH_WORD(i) {
        if (a[i] != value + i) atomic_inc(b);
        seen++;
    }
    if (seen) atomic_add(b + 1, seen);
}

kernel void sum(global uint *a, global uint *b, uint words, uint value) {
    uint total = 0;
    EACH_WORD(i) total += a[i];
    b[get_global_id(0)] = total;
}
