/* Stands in for libFuzzer: gives the target each file on the command line. */
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    static uint8_t bytes[1 << 20];
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        if (!file)
            return EXIT_FAILURE;
        size_t size = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        puts(argv[i]);
        LLVMFuzzerTestOneInput(bytes, size);
    }
    return argc > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
