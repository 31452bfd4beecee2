/* The scores that a run's accuracies give, and the table that compares runs. */
#include "support/support.h"

#include "report/terminal/comparison.h"
#include "results/recorder.h"

#include <stdlib.h>
#include <unistd.h>

static void remove_file(void *path)
{
    unlink(path);
}

static clr_database *new_database(clr_context *context)
{
    enum { ROOM = 4096 };
    char *path = clr_alloc_resource(context, ROOM, remove_file);
    snprintf(path, ROOM, "%s/clrun-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    assert_int_equal(close(mkstemp(path)), 0);
    return clr_database_open(context, path, true);
}

/* cells[] holds after_task, task, correct and total for each accuracy. */
static int64_t add_run(clr_database *database, int tasks, int count, const int (*cells)[4], const char *error)
{
    const char *key =
        clr_format(database->context, "%d", (int)clr_execute(database, "SELECT count(*) FROM runs", NULL));
    clr_run_facts facts = {key,
                           "",
                           "",
                           0,
                           "",
                           "",
                           "",
                           tasks,
                           "",
                           "",
                           "",
                           "",
                           1,
                           "",
                           "",
                           "",
                           .setting = "domain",
                           .one_test_set = count > 1 && cells[1][0] == cells[1][1] &&
                                           cells[0][0] == cells[0][1] && cells[0][0] == 1};
    clr_recorder *recorder = clr_recorder_new(database->context, database, &facts);
    for (int i = 0; i < count; i++)
        clr_recorder_add(recorder, CLR_ROW_ACCURACY,
                         CLR_VALUES(CLR_INTEGER(cells[i][0]), CLR_INTEGER(cells[i][1]),
                                    CLR_INTEGER(cells[i][2]), CLR_INTEGER(cells[i][3]), CLR_REAL(0)));
    clr_recorder_end(recorder, error ? "diverged" : "finished", NULL, error);
    return clr_recorder_run_id(recorder);
}

static void scores_follow_their_definitions(clr_context *context)
{
    static const struct {
        int tasks, count, cells[12][4];
        const char *scores;
    } cases[] = {
        {3,
         6,
         {{1, 1, 6, 10}, {2, 1, 8, 10}, {2, 2, 9, 10}, {3, 1, 5, 10}, {3, 2, 7, 10}, {3, 3, 10, 10}},
         "0.7333 0.7278 0.25 -0.15 NULL"},
        /* Accuracy on a task before it is learnt counts for forward transfer only. */
        {2,
         6,
         {{0, 1, 10, 10}, {0, 2, 1, 10}, {1, 1, 6, 10}, {1, 2, 4, 10}, {2, 1, 7, 10}, {2, 2, 9, 10}},
         "0.8 0.7 -0.1 0.1 0.3"},
        {1, 2, {{0, 1, 1, 10}, {1, 1, 9, 10}}, "0.9 0.9 NULL NULL NULL"},
        {2, 2, {{2, 1, 10, 10}, {2, 2, 45, 90}}, "0.75 NULL NULL NULL NULL"}, /* evaluated at the end */
        {2, 2, {{1, 1, 6, 10}, {2, 2, 8, 10}}, "0.8 0.7 NULL NULL NULL"},     /* one test set */
    };
    clr_database *database = new_database(context);
    for (int i = 0; i < CLR_COUNT(cases); i++) {
        clr_statement *row = clr_prepare(
            database,
            "SELECT printf('%s %s %s %s %s', quote(round(accuracy, 4)), quote(round(incremental_accuracy, "
            "4)),"
            " quote(round(forgetting, 4)), quote(round(backward_transfer, 4)), quote(round(forward_transfer, "
            "4)))"
            " FROM summary WHERE run_id = ?",
            CLR_VALUES(CLR_INTEGER(add_run(database, cases[i].tasks, cases[i].count, cases[i].cells, NULL))));
        assert_true(clr_next_row(row));
        assert_string_equal(sqlite3_column_text(row->handle, 0), cases[i].scores);
        clr_free(row);
    }
}

static void the_table_labels_its_deviation_and_counts_what_finished(clr_context *context)
{
    clr_database *database = new_database(context);
    int64_t ids[4];
    for (int i = 0; i < 4; i++)
        ids[i] = add_run(database, 1, 1, (const int[][4]){{1, 1, i + 1, 100}}, i == 3 ? "lost" : NULL);
    char text[1024] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    clr_print_comparison(database, (clr_method_runs[]){{"four", ids, .count = 4}, {"one", ids, .count = 1}},
                         2, true, out);
    fclose(out);
    clr_names words = clr_names_split(context, strstr(text, "four"), " \n");
    assert_string_equal(clr_names_join(context, words, " "),
                        "four 2.00 ± 1.00 2.00 ± 1.00 - - 3 of 4 one 1.00 1.00 - - 1 "
                        "Mean ± sample standard deviation over the n seeds that finished.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(scores_follow_their_definitions),
        TEST(the_table_labels_its_deviation_and_counts_what_finished),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
