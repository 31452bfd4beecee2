#include <clr/embed.h>

int main(int argc, char **argv)
{
    return clr_main(argc, argv);
}
