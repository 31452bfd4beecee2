/* Saved state. The first byte chooses a strategy; the rest changes its real checkpoint, three bytes at a
 * time: a place and a value. The checksum is then made right, and a run that loads goes on for some steps. */
#include "run/checkpoint.h"
#include "base/hash.h"
#include "config/sections.h"
#include "fuzz.h"
#include "selftest/selftest.h"

#include <stdlib.h>
#include <string.h>

#define KEY "0123456789abcdef0123456789abcdef"

static const char *const strategies[] = {
    "strategy: {name: derpp, buffer: {size: 6}}",
    "strategy: {name: icarl, buffer: {size: 6}}",
    "strategy: [{name: replay, buffer: {size: 6, sample: balanced}}, ewc, si], optimizer: adam",
    "strategy: {name: gem, buffer: {size: 6}}, optimizer: {momentum: 0.5}",
    "strategy: {name: bic, buffer: {size: 6}, held_out: {size: 6}, fit_steps: 1}",
    "strategy: [lwf, rwalk]",
    "strategy: slda",
};

typedef struct {
    clr_context *context;
    clr_driver *driver;
    int steps_left;
} short_run;

static void ignore_metric(void *run, const char *name, double mean)
{
    (void)run, (void)name, (void)mean;
}

static void count_step(void *argument, double done)
{
    (void)done;
    short_run *run = argument;
    if (--run->steps_left == 0)
        clr_fail(run->context, CLR_INTERRUPTED, "loaded, and went on");
}

static void start(short_run *run, int strategy)
{
    const char *yaml = clr_format(
        run->context,
        "dataset: {name: synthetic, classes: 6, shape: [2], train: 24, test: 6}, scenario: {tasks: 3}, "
        "model: {hidden: [2]}, train: {batch: 3}, %s",
        strategies[strategy]);
    run->driver = clr_small_driver(
        run->context, &clr_built_ins, clr_settings_of(run->context, &clr_built_ins, yaml),
        (clr_device_choice){.cpu.threads = 1}, (clr_observer){ignore_metric, count_step, run});
}

static void go_on(void *argument)
{
    clr_driver *driver = ((short_run *)argument)->driver;
    while (clr_driver_learn(driver, NULL))
        clr_driver_evaluate(driver, 1, (clr_test_request){0});
}

void fuzz_checkpoint(fuzz_input *input)
{
    clr_context *context = input->context;
    int strategy = take_byte(input) % CLR_COUNT(strategies);
    short_run first = {.context = context, .steps_left = 4}, second = {.context = context, .steps_left = 6};
    start(&first, strategy);
    if (clr_try(context, go_on, &first) != CLR_INTERRUPTED)
        abort();
    clr_archive saved = clr_checkpoint_begin(context, KEY);
    clr_driver_save(first.driver, &saved);
    while (input->size >= 3) {
        size_t place = (size_t)take_byte(input) << 8;
        place = (place | (size_t)take_byte(input)) % saved.at;
        saved.bytes[place] = (char)take_byte(input);
    }
    saved.at -= CLR_MIN(saved.at, (size_t)take_byte(input));
    clr_hash checksum = clr_hash_bytes((clr_hash){""}, saved.bytes, saved.at);
    clr_archive_bytes(&saved, checksum.hex, strlen(checksum.hex));
    fuzz_input file = {context, input->folder, (const uint8_t *)saved.bytes, saved.at};
    clr_archive loaded = clr_checkpoint_read(context, take_file(&file, "run.ckpt", SIZE_MAX), KEY);
    start(&second, strategy);
    clr_driver_load(second.driver, &loaded);
    go_on(&second);
}
