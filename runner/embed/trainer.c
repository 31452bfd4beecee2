#include <clr/embed.h>

#include "host/environment.h"
#include "options/scalar.h"
#include "run/plan.h"
#include "weights_files.h"

#include <locale.h>
#include <stdlib.h>

struct clr_trainer {
    clr_session session;
    locale_t plain; /* UTF-8 and a decimal point, whatever the program's locale */
    clr_learner *learner;
    int learnt;
    bool has_failed;
};

/* One call's arguments and result. */
typedef struct {
    clr_trainer *trainer;
    const char *path, *const *overrides, *device;
    int number;
    double accuracy;
} call;

static bool attempt(void (*body)(void *), call *c)
{
    clr_trainer *trainer = c->trainer;
    if (clr_trainer_error(trainer))
        return false;
    locale_t before = uselocale(trainer->plain);
    trainer->has_failed = clr_try(trainer->session.context, body, c) != CLR_OK;
    uselocale(before);
    return !trainer->has_failed;
}

static void choose_device(clr_session *session, const char *device, int threads)
{
    clr_context *context = session->context;
    if (threads < 0 || threads > CLR_MOST_THREADS)
        clr_fail(context, CLR_BAD_INPUT, "clr_trainer_new: threads is from 0 to %d, not %d", CLR_MOST_THREADS,
                 threads);
    session->device.cpu.threads = threads ? threads : clr_default_threads(clr_cpu_cores());
    const clr_field field = {.kind = CLR_FIELD_CHOICE, .choices = "cpu|cuda"};
    const clr_value *given =
        clr_value_text(context, device ? device : "", (clr_origin){"clr_trainer_new", 0});
    if (clr_resolve_scalar(context, NULL, &field, given, "device")->number != 0)
        session->device.plugin = clr_load_cuda(context);
}

static void start(void *argument)
{
    const call *c = argument;
    clr_session *session = &c->trainer->session;
    clr_context *context = session->context;
    choose_device(session, c->device, c->number);
    clr_names overrides = {0};
    for (const char *const *override = c->overrides; override && *override; override++)
        clr_names_add(context, &overrides, clr_format(context, "%s", *override));
    const char *path = clr_format(context, "%s", c->path ? c->path : "");
    clr_experiment experiment = clr_experiment_load(context, &session->modules, path, overrides, NULL);
    if (experiment.method_count > 1 || experiment.seed_count > 1 || experiment.methods->trial_seeds)
        clr_fail(context, CLR_BAD_INPUT,
                 "%s: has more than one run; choose one with overrides such as strategy=replay, seeds=[0], "
                 "grid=none "
                 "and tune=none",
                 path);
    const clr_run *run = clr_plan_cells(session, &experiment)->finals;
    clr_device *device = clr_open_device(context, clr_session_device(session, run->settings));
    c->trainer->learner =
        clr_run_learner(context, session, run, clr_run_stream(context, run), device, (clr_observer){0});
}

clr_trainer *clr_trainer_new(const char *path, const char *const *overrides, const char *device, int threads)
{
    clr_trainer *trainer = calloc(1, sizeof *trainer);
    if (!trainer)
        return NULL;
    trainer->plain = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!clr_session_begin(&trainer->session) || !trainer->plain) {
        clr_trainer_free(trainer);
        return NULL;
    }
    trainer->session.progress = clr_progress_new(true);
    attempt(start, &(call){trainer, path, overrides, device, .number = threads});
    return trainer;
}

void clr_trainer_free(clr_trainer *trainer)
{
    if (!trainer)
        return;
    clr_context_free(trainer->session.context);
    if (trainer->plain)
        freelocale(trainer->plain);
    free(trainer);
}

const char *clr_trainer_error(const clr_trainer *trainer)
{
    return !trainer ? "out of memory" : trainer->has_failed ? clr_error(trainer->session.context) : NULL;
}

int clr_trainer_tasks(const clr_trainer *trainer)
{
    return clr_trainer_error(trainer) ? 0 : clr_task_count(&trainer->learner->task);
}

static void learn(void *argument)
{
    clr_trainer *trainer = ((call *)argument)->trainer;
    int task = CLR_MAX(trainer->learnt, clr_first_task(trainer->learner));
    clr_learn_task(trainer->learner, task);
    trainer->learnt = task + 1;
    clr_require_same_files(trainer->session.context, trainer->learner->feed->stream->data);
    clr_weights_hash(trainer->learner); /* which fails if the last step diverged */
}

int clr_trainer_learn(clr_trainer *trainer)
{
    bool has_more = trainer && trainer->learnt < clr_trainer_tasks(trainer);
    return has_more && attempt(learn, &(call){.trainer = trainer}) ? trainer->learnt : 0;
}

static void test(void *argument)
{
    call *c = argument;
    clr_numbered_task(&c->trainer->learner->task, "clr_trainer_accuracy", c->number);
    clr_score score = clr_evaluate(c->trainer->learner, c->number - 1);
    clr_require_same_files(c->trainer->session.context, c->trainer->learner->feed->stream->data);
    c->accuracy = (double)score.correct / score.total;
}

double clr_trainer_accuracy(clr_trainer *trainer, int number)
{
    call c = {.trainer = trainer, .number = number};
    return attempt(test, &c) ? c.accuracy : NAN;
}

static void write_weights(void *argument)
{
    const call *c = argument;
    clr_context *scope = clr_context_child(c->trainer->session.context);
    clr_safetensors file = clr_learner_weights_file(scope, c->trainer->learner);
    clr_write_output(scope, c->path, file.bytes, file.size);
    clr_context_free(scope);
}

static void write_predicting_weights(void *argument)
{
    const clr_trainer *trainer = ((const call *)argument)->trainer;
    const char *predictor = clr_own_predictor(trainer->learner);
    if (predictor)
        clr_fail(trainer->session.context, CLR_BAD_INPUT,
                 "clr_trainer_export: the run predicts by what %s keeps beside the network, so the network "
                 "alone would not "
                 "predict what was tested. The form that does is the trainer itself. For the bare network, "
                 "call clr_trainer_export_network",
                 predictor);
    write_weights(argument);
}

bool clr_trainer_export(clr_trainer *trainer, const char *path)
{
    return attempt(write_predicting_weights, &(call){.trainer = trainer, .path = path ? path : ""});
}

bool clr_trainer_export_network(clr_trainer *trainer, const char *path)
{
    return attempt(write_weights, &(call){.trainer = trainer, .path = path ? path : ""});
}
