/* A module for step_by_step.py: the built-in podnet, which also writes the draws for its proxies. */
#include "record_passes.h"

#define clr_normal(...) written("draw", "proxies", clr_normal(__VA_ARGS__))
#include "../strategies/replay/podnet.c" // NOLINT(bugprone-suspicious-include)
